"""List the cells whose Chinese is missing, stale, or at odds with the English."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

import nbformat
from markdown_it import MarkdownIt

from paicli_kernel.course.translation import Key, file_for, key_of, read_translations

ROOT = Path(__file__).resolve().parent.parent
NUMBER = re.compile(r"[0-9]+(?:[.,][0-9]+)*")
PARSER = MarkdownIt().enable("table")


def fixed_parts(text: str) -> dict[str, set[str]]:
    """What a translation has to keep as it is."""
    tokens = [t for block in PARSER.parse(text) for t in (block, *(block.children or ()))]
    prose = " ".join(token.content for token in tokens if token.type == "text")
    return {
        "numbers": {number.replace(",", "") for number in NUMBER.findall(prose)},
        "code": {token.content for token in tokens if token.type in ("code_inline", "fence")},
        "links": {str(token.attrs["href"]) for token in tokens if token.type == "link_open"},
        "folds": {str(text.count("<details>"))},
        # Next to Chinese punctuation, Markdown may not take these for the end of bold text.
        "stray asterisks": set(re.findall(r"\*\*", prose)),
    }


def differences(english: str, chinese: str) -> Iterator[str]:
    ours, theirs = fixed_parts(english), fixed_parts(chinese)
    for kind in ours:
        if ours[kind] != theirs[kind]:
            lacks, adds = sorted(ours[kind] - theirs[kind]), sorted(theirs[kind] - ours[kind])
            yield f"{kind}: lacks {lacks}, adds {adds}"


def problems(root: Path = ROOT) -> Iterator[str]:
    english: dict[Path, dict[Key, str]] = {}
    for folder in ("notebooks", "solutions", "exercises"):
        for path in sorted(root.glob(f"{folder}/*.ipynb")):
            cells = [
                c for c in nbformat.read(path, as_version=4).cells if c.cell_type == "markdown"
            ]
            found = english.setdefault(file_for(path, "zh"), {})
            found.update({key_of(cell.id, cell.source): cell.source for cell in cells})
    for file, sources in english.items():
        texts, name = read_translations(file), file.relative_to(root).as_posix()
        unused = {cell_id for cell_id, digest in texts if (cell_id, digest) not in sources}
        for (cell_id, digest), source in sources.items():
            if not (text := texts.get((cell_id, digest))):
                state = "stale" if cell_id in unused else "missing"
                yield f"{name}: {cell_id} is {state}. Head it <!-- cell {cell_id} {digest} -->"
            else:
                yield from (f"{name}: {cell_id}, {fault}" for fault in differences(source, text))
        for cell_id in sorted(unused - {key[0] for key in sources.keys() - texts.keys()}):
            yield f"{name}: {cell_id} is in no notebook any more. Remove it."


if __name__ == "__main__":
    sys.exit("\n".join(problems()) or None)
