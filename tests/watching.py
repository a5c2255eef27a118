"""Looking at the events of a turn."""

from paicli_kernel import Hook
from paicli_kernel.core.events import Nested, unwrap


class Watch(Hook):
    def __init__(self):
        self.events = []

    def on_event(self, turn, event):
        self.events.append(event)

    def own(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    def nested(self, kind):
        """Workers' events of a kind, each with the names that lead to it, as "a/b"."""
        return [
            ("/".join(nested.worker for nested in workers), event)
            for workers, event in map(unwrap, self.own(Nested))
            if isinstance(event, kind)
        ]
