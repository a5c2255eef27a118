"""What a turn has done so far."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..core.messages import ToolCall
from ..core.results import ToolResult, read_error
from ..core.turn import Turn


@dataclass(frozen=True)
class Step:
    call: ToolCall
    result: str
    details: Mapping[str, Any] = field(default_factory=dict)

    @property
    def error(self) -> dict[str, str]:
        """The report of a failed call, or else nothing."""
        if not self.result.startswith('{"status": "error"'):
            return {}
        return read_error(self.result) or {"message": self.result}  # a compaction has cut it

    @property
    def failed(self) -> bool:
        return bool(self.error or self.details.get("exit_code"))


def steps_in(turn: Turn) -> list[Step]:
    """Each call of the turn, with its result."""
    calls = [call for message in turn.added for call in message.calls]
    results = [turn.results.get(call.id, ToolResult("")) for call in calls]
    return [Step(call, r.text, r.details) for call, r in zip(calls, results, strict=True)]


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
        elif step.call.arguments.keys() == {"path"} and not step.details.get("is_partial"):
            texts[str(step.call.arguments["path"])] = step.result
    return texts
