"""Holding an answer against what happened: the files that changed, and what the results hold."""

import ast
import json
import os
import re
import tomllib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from ..core.turn import Turn
from .code import without_warnings
from .files import Files, paths_in
from .progress import steps_in
from .tables import tables_in

SMALL_BYTES, SHORT_OUTPUT = 100_000, 200
UNCHANGED = "Every file is as it was."
NUMBER = re.compile(r"\d+(?:,\d{3})*(?:\.\d+)?(?:e-?\+?\d{1,3}\b)?")
QUOTATION = re.compile(r'["“]([^"“”\n]{4,})["”]')
PARSERS: dict[str, Callable[[str], object]] = {
    ".py": ast.parse,
    ".json": json.loads,
    ".toml": tomllib.loads,
}


@dataclass(frozen=True)
class Doubt:
    objection: str  # for the model, which is told once. Empty where it could do nothing about it.
    caveat: str  # for the user, if the model keeps to its answer


def state_of_files(turn: Turn) -> dict[str, object]:
    """For each path, a value that changes when the file does."""
    paths = dict.fromkeys([*paths_in(turn.workspace), *Files.of(turn).named])
    files = {path: turn.workspace.resolve(path) for path in paths}
    return {path: _fingerprint(file) for path, file in files.items() if file.exists()}


def _fingerprint(file: Path) -> object:
    """A small file is hashed, so that writing it again unchanged does not count as a change."""
    stat = file.stat()
    is_cheap = file.is_file() and stat.st_size < SMALL_BYTES and os.access(file, os.R_OK)
    return file.is_dir() or (hash(file.read_bytes()) if is_cheap else stat.st_mtime_ns)


def doubt_about(answer: str, turn: Turn) -> Doubt | None:
    """The first thing that is wrong with an answer, or that could not be checked.

    That no file has changed is never an objection: a small model would take it for an order.
    """
    before, now = turn.state_of(state_of_files, dict[str, object]), state_of_files(turn)
    if changed := sorted(p for p in before | now if before.get(p) != now.get(p)):
        for path in changed:
            if fault := _syntax_error(turn.workspace.resolve(path)):
                return Doubt(f"{path} is now broken: {fault}. Mend it.", f"{path} does not parse.")
        return Doubt("", f"Changed: {', '.join(changed[:5])}. The content is unchecked.")

    files, steps = Files.of(turn), steps_in(turn)
    names = [os.path.basename(path) for path in [*files.named, *files.missing]]
    if not (steps or names or NUMBER.search(turn.prompt)):
        return None  # a matter of general knowledge
    as_it_was = f" {UNCHANGED}" if names else ""
    sources = [m.content for m in turn.history if m.role != "assistant" and m.note != "objection"]
    if guessed := guessed_numbers(answer, sources):
        is_denied = any(step.error.get("error_code") == "denied" for step in steps)
        objection = "" if is_denied else f"{guessed[0]} is a guess. Print it with code."
        return Doubt(objection, f"Unchecked: a figure here is the model's own guess.{as_it_was}")
    if any(not any(text in source for source in sources) for text in QUOTATION.findall(answer)):
        return Doubt("", f"Unchecked: the quotation is the model's own wording.{as_it_was}")
    if steps and steps[-1].failed:
        return Doubt("", f"Unchecked: the last step failed.{as_it_was}")
    outputs = [step.result for step in steps if step.call.name == "python" and not step.failed]
    is_printed = answer.strip() in map(without_warnings, outputs)
    if not is_printed and len(guessed_numbers(answer, outputs)) == len(guessed_numbers(answer, [])):
        output = _output_left_out(answer, turn)
        shown = f" The code printed: {output}" if output else ""
        return Doubt("", f"Unchecked: in the model's own words.{as_it_was}{shown}")
    # An answer about a table is seldom a report of a change, unless it names the file.
    may_be_a_report = any(name in answer or not tables_in(turn) for name in names)
    return Doubt("", UNCHANGED) if may_be_a_report else None


def _output_left_out(answer: str, turn: Turn) -> str:
    """A short output of which the answer has no word. A small model may just say "Correct"."""
    for step in steps_in(turn)[-1:]:
        output = without_warnings(step.result)
        if step.call.name == "python" and not step.failed and output != "(no output)":
            said, printed = (set(re.findall(r"\w+", text.casefold())) for text in (answer, output))
            if len(output) <= SHORT_OUTPUT and not said & printed:
                return output
    return ""


def _syntax_error(file: Path) -> str:
    parse = PARSERS.get(file.suffix)
    if parse and file.is_file() and file.stat().st_size < SMALL_BYTES:
        try:
            parse(file.read_text(encoding="utf-8-sig", errors="replace"))
        except (ValueError, SyntaxError, RecursionError) as error:
            return str(error)
    return ""


def guessed_numbers(answer: str, sources: Iterable[str]) -> list[str]:
    """The numbers in an answer that are in no source, even after rounding."""
    found = (number for text in sources for number in NUMBER.findall(text))
    # "4,500" is one number in prose, and two in a CSV file.
    known = {float(n) for text in found for n in (text.replace(",", ""), *text.split(","))}
    guessed = []
    for number in NUMBER.findall(re.sub(r"(?m)^\s*\d+\. ", "", answer)):
        value, places = float(number.replace(",", "")), len(number.partition(".")[2])
        if value not in known and all(round(other, places) != value for other in known):
            guessed.append(number)
    return guessed
