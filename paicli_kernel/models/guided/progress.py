"""What a turn has done so far."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ...core.history import last_prompt_index
from ...core.messages import Message, ToolCall
from ...core.results import read_error

PAGED = re.compile(r"\[Lines? \d.*\]\Z")


@dataclass(frozen=True)
class Step:
    call: ToolCall
    result: str

    @property
    def error(self) -> dict[str, str]:
        """The report of a failed call, or else nothing."""
        if not self.result.startswith('{"status": "error"'):
            return {}
        return read_error(self.result) or {"message": self.result}  # a compaction has cut it

    @property
    def failed(self) -> bool:
        return bool(self.error or re.search(r"\[Exit code -?[1-9]\d*\]\Z", self.result))


def steps_in(messages: Sequence[Message]) -> list[Step]:
    """Each call since the latest prompt, with its result."""
    recent = messages[last_prompt_index(messages) or 0 :]
    results = {m.call_id: m.content for m in recent if m.role == "tool"}
    return [Step(call, results.get(call.id, "")) for m in recent for call in m.calls]


def repeats(steps: Sequence[Step]) -> bool:
    """Whether the latest step made an earlier call again, and got the same result."""
    made = [(step.call.name, step.call.arguments, step.result) for step in steps]
    return bool(made) and made[-1] in made[:-1]


def texts_read(steps: Sequence[Step]) -> dict[str, str]:
    """What has been read whole, by path, with nothing done since that could change it."""
    texts: dict[str, str] = {}
    for step in steps:
        if step.failed:
            continue
        if step.call.name != "read":
            texts = {}
        elif step.call.arguments.keys() == {"path"} and not PAGED.search(step.result):
            texts[str(step.call.arguments["path"])] = step.result
    return texts
