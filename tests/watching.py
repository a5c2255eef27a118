"""Looking at the events of a turn."""

from paicli_kernel import Hook
from paicli_kernel.core.events import Nested


class Watch(Hook):
    def __init__(self):
        self.events = []

    def on_event(self, turn, event):
        self.events.append(event)

    def own(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    def nested(self, kind):
        """Workers' events of a kind, each with the names that lead to it, as "a/b"."""
        found = []
        for event in self.own(Nested):
            path = []
            while isinstance(event, Nested):
                path.append(event.worker)
                event = event.event
            if isinstance(event, kind):
                found.append(("/".join(path), event))
        return found
