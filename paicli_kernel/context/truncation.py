"""Keeping one tool result from flooding the context. Every cut says how to get the rest."""

import json
from dataclasses import replace

from ..core.hooks import Hook
from ..core.messages import ToolCall
from ..core.results import ToolResult, read_error
from ..core.tool import Keep
from ..core.turn import Turn
from ..core.workspace import MAX_RESULT_BYTES, Workspace
from .spill import ASK_FOR_LESS, spill

MIN_RESULT_BYTES = 2_000
NOTE_BYTES = 300  # what a tool that cuts its own result leaves free for the note


def result_limit(window: int) -> int:
    """The bytes that one result may take. At four bytes a token, it is an eighth of the window."""
    return max(MIN_RESULT_BYTES, min(window // 2, MAX_RESULT_BYTES))


def clip(text: str, limit: int, keep: Keep = "both", advice: str = ASK_FOR_LESS) -> str:
    """At most `limit` bytes: the head of `text`, its tail or both, and a note at the cut."""
    size = size_of(text)
    if size <= limit:
        return text
    lines = count_lines(text)
    longest_note = cut_note(size, lines, lines + 1, lines, advice)
    room = limit - size_of(longest_note) - 2  # the note stands on a line of its own
    if room < 0:
        return head_of("[Cut]", limit)
    head_room = {"head": room, "both": room // 2, "tail": 0}[keep]
    head, tail = head_of(text, head_room), tail_of(text, room - head_room)
    cut = text[len(head) : len(text) - len(tail)]
    first = head.count("\n") + 1
    note = cut_note(size_of(cut), first, first + count_lines(cut) - 1, lines, advice)
    return "\n".join(part for part in (head.removesuffix("\n"), note, tail) if part)


def head_of(text: str, room: int) -> str:
    """The start of `text` in `room` bytes: whole characters, and whole lines unless one is huge."""
    head = text[:room].encode(errors="replace")[:room].decode(errors="ignore")
    whole_lines = head[: head.rfind("\n") + 1]
    return whole_lines if head != text and len(whole_lines) > len(head) // 2 else head


def tail_of(text: str, room: int) -> str:
    """The end of `text`, on the same terms."""
    if room <= 0:
        return ""
    tail = text[-room:].encode(errors="replace")[-room:].decode(errors="ignore")
    whole_lines = tail.partition("\n")[2]
    return whole_lines if tail != text and len(whole_lines) > len(tail) // 2 else tail


def cut_note(size: int, first: int, last: int, lines: int, advice: str) -> str:
    where = f"line {first}" if first == last else f"lines {first}-{last}"
    return f"[Cut here: {size} bytes, in {where} of {lines}. {advice}]"


def size_of(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode(errors="replace"))


def count_lines(text: str) -> int:
    return text.count("\n") + (text[-1:] not in ("", "\n"))


class Truncation(Hook):
    """Clips the result of any tool, and keeps the whole where the model can read it."""

    def after_tool(self, turn: Turn, call: ToolCall, result: ToolResult) -> ToolResult:
        workspace = turn.workspace
        if size_of(result.text) <= workspace.result_limit:
            return result
        if not result.ok and (report := read_error(result.text)):
            return replace(result, text=_clip_error(workspace, report))
        keep = turn.tools[call.name].keep if call.name in turn.tools else "both"
        advice = spill(workspace, result.text)
        return replace(result, text=clip(result.text, workspace.result_limit, keep, advice))


def _clip_error(workspace: Workspace, report: dict[str, str]) -> str:
    """Cut inside the fields, so that the report is still JSON and still has its suggestion."""
    room = limit = workspace.result_limit
    advice = spill(workspace, f"{report['message']}\n{report['suggestion']}")
    while True:
        clipped = {name: clip(value, room, "both", advice) for name, value in report.items()}
        text = json.dumps(clipped, ensure_ascii=False)
        if size_of(text) <= limit or room == 0:
            return text
        room = room * 9 // 10  # escapes make JSON longer than its text, by an unknown amount
