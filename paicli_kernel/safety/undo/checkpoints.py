"""Looks at the workspace before and after each call that may change it, and keeps the difference.

So a turn's checkpoint holds what its calls did, and not what the user did in the meantime.
"""

import contextlib
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from threading import Lock

from ...core.events import Event, Notice, TurnEnded
from ...core.hooks import Hook
from ...core.messages import ToolCall
from ...core.results import ToolResult
from ...core.tool import Tool
from ...core.turn import Turn
from ...core.workspace import Workspace
from ..approval import Approver
from ..gate import grants_of
from ..places import owning_turn
from .history import History
from .report import Undone, named
from .snapshot import Scanner, too_large
from .store import Checkpoint
from .tracker import ChangeTracker, scope_of


@dataclass(frozen=True)
class FilesChanged(Event):
    call: ToolCall
    changes: dict[str, str]  # by path: "created", "changed" or "deleted"


class Checkpoints(Hook):
    """Records what each turn does to the workspace, its workers included, for `agent.undo()`."""

    inherited = one_per_agent = True

    def __init__(self, enabled: bool = True) -> None:
        self.enabled = enabled
        # Whose turns `undo` takes back. Under a lasting name, they outlive the process.
        self.owner = os.urandom(8).hex()
        self._trackers: dict[Turn, ChangeTracker] = {}
        self._attached: dict[str, list[Callable[[], Iterable[str]]]] = {}
        self._unsaved: dict[str, Checkpoint] = {}  # by id, those that the store could not take
        self._warned: set[str] = set()
        self._lock = Lock()  # workers call from their own threads

    def for_worker(self) -> Hook:
        return self

    def before_tool(self, turn: Turn, call: ToolCall, tool: Tool) -> None:
        grant = grants_of(turn).get(call.id)
        only_reads = tool.effect == "command" and grant and grant.only_reads
        if tool.effect in ("none", "read") or only_reads or not self._is_in_charge(turn):
            return
        with self._lock:
            turn.check_cancelled()  # or a late worker would save over the ended turn's checkpoint
            tracker = self._tracker(turn)
            try:
                warning = _warning(tracker.begin(turn, call, tool))
            except OSError as error:
                tracker.checkpoint.caveat = f"Undo does not cover all of this turn: {error}."
                warning = f"Undo does not cover this call: {error}."
            except KeyboardInterrupt:
                tracker.checkpoint.caveat = "It was interrupted before its last call could run."
                raise
            finally:
                problem = self._save(tracker)  # before the call runs, since it may kill the kernel
        self._warn(turn, warning or problem)

    def after_tool(self, turn: Turn, call: ToolCall, result: ToolResult) -> ToolResult:
        if tracker := self._trackers.get(owning_turn(self, turn)):
            self._end(tracker, turn, call)
        return result

    def on_event(self, turn: Turn, event: Event) -> None:
        if isinstance(event, TurnEnded):
            with self._lock:  # a worker may be beginning a call
                tracker = self._trackers.pop(turn, None)
            if tracker:
                for (caller, _), call in list(tracker.running.items()):  # they were interrupted
                    self._end(tracker, caller, call)
                with contextlib.suppress(OSError):  # the user was told if the store is unusable
                    tracker.close(self.owner)

    def attach(self, turn: Turn, take_back: Callable[[], Iterable[str]]) -> None:
        """Have the undo of a running turn call `take_back` too. It returns lines to report.

        A line about something that it did not take back should be a `Caveat`. If one is
        `Declined`, an undo with `force` calls `take_back` again.
        """
        with self._lock:
            tracker = self._tracker(turn)
            self._attached.setdefault(tracker.checkpoint.id, []).append(take_back)
            problem = self._save(tracker)
        self._warn(turn, problem)

    def undo(
        self, workspace: Workspace, turns: int, force: bool, approve: Approver | None
    ) -> Undone:
        """Take back the latest `turns` turns that changed anything."""
        return self._history(workspace).undo(turns, force, approve)

    def history(self, workspace: Workspace) -> list[Checkpoint]:
        """The turns that can be taken back, the oldest first."""
        return [one for one in self._history(workspace).load() if one.stage != "declined"]

    def _history(self, workspace: Workspace) -> History:
        return History(Scanner(workspace), self.owner, self._unsaved, self._attached)

    def _save(self, tracker: ChangeTracker) -> str:
        """Bring the stored checkpoint up to date. If that fails, returns a warning."""
        checkpoint = tracker.checkpoint
        self._unsaved[checkpoint.id] = checkpoint  # it stays there if saving fails
        try:
            tracker.save(self.owner, checkpoint.id in self._attached)
        except OSError as error:
            if checkpoint.is_empty and checkpoint.id not in self._attached:
                del self._unsaved[checkpoint.id]
            tracker.scanner.store.mark_unsaved(self.owner, checkpoint)
            return f"Undo will not cover this call after a restart: {error}."
        del self._unsaved[checkpoint.id]
        return ""

    def _warn(self, turn: Turn, warning: str) -> None:
        if warning and warning not in self._warned:
            self._warned.add(warning)
            turn.emit(Notice(warning))

    def _tracker(self, turn: Turn) -> ChangeTracker:
        if (own := owning_turn(self, turn)) not in self._trackers:
            self._trackers[own] = ChangeTracker(own)
        return self._trackers[own]

    def _is_in_charge(self, turn: Turn) -> bool:
        """A worker leaves it to its parent, if it works in the parent's folder."""
        own = owning_turn(self, turn)
        return self.enabled and not any(
            isinstance(hook, Checkpoints)
            and own.workspace.root.is_relative_to(outer.workspace.root)
            for outer in own.lineage[1:]
            for hook in outer.hooks
        )

    def _end(self, tracker: ChangeTracker, turn: Turn, call: ToolCall) -> None:
        try:
            with self._lock:
                if (turn, call.id) not in tracker.running:
                    return
                changes = tracker.end(turn, call)
                problem = self._save(tracker)
                tracker.scanner.store.prune_if_full()
        except OSError as error:
            self._warn(turn, f"Undo may not cover this call: {error}.")
        else:
            self._warn(turn, problem)
            if changes:
                turn.emit(FilesChanged(call, changes))


def warning_for(turn: Turn, call: ToolCall, tool: Tool) -> str:
    """What undo could not bring back after this call, for the user to know before they say yes."""
    if tool.effect in ("none", "read"):
        return ""
    scanner = Scanner(turn.workspace)
    try:
        return _warning(too_large(scanner.listing(scope_of(scanner, turn, call, tool))))
    except OSError as error:
        return f"Undo does not cover this call: {error}."


def _warning(large: list[str]) -> str:
    return f"Too large for undo to keep: {named(large, 5)}." if large else ""
