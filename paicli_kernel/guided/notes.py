"""What a guided model is told before a step. No note asks it to change a file."""

import re
from collections.abc import Collection

from ..core.turn import Turn
from .checks import state_of_files
from .files import Files
from .progress import steps_in
from .tables import facts_about, load_tables, tables_in


def add_notes(turn: Turn, changes: Collection[str], writes_code: bool) -> None:
    looks = "look" in changes and any(tool.paths for tool in turn.tools.values())
    if turn.steps == 0 and looks and (note := Files.of(turn).note()):
        turn.note("files", note)
    if not writes_code:
        return
    if turn.steps == 0:
        turn.state_of(state_of_files, lambda: state_of_files(turn))
    elif turn.steps == 1:
        for description in load_tables(turn):
            turn.note("table", description)
    elif "hints" in changes and tables_in(turn) and turn.added[-1].role == "tool":
        last = steps_in(turn)[-1]
        error, code = last.error.get("message", last.result), last.call.arguments.get("code")
        is_suspect = last.failed or re.search(r"\bnan\b", last.result)
        if is_suspect and (facts := facts_about(error, str(code), tables_in(turn))):
            turn.note("hint", facts)
