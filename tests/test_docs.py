"""The manual's links resolve, and its Python examples run."""

import re
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote, urlsplit

import nbformat
import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("README*.md")), *sorted(ROOT.glob("docs/*.md"))]
FOLDERS = ("notebooks", "exercises", "solutions")
NOTEBOOKS = sorted(path for folder in FOLDERS for path in ROOT.glob(f"{folder}/*.ipynb"))


def tokens(path):
    if path.suffix == ".ipynb":
        cells = nbformat.read(path, as_version=4).cells
        text = "\n\n".join(cell.source for cell in cells if cell.cell_type == "markdown")
    else:
        text = path.read_text(encoding="utf-8")
    return MarkdownIt().enable("table").parse(text)


def examples(path):
    return [t.content for t in tokens(path) if t.type == "fence" and t.info == "python"]


def anchors(path):
    parsed = tokens(path)
    titles = [parsed[i + 1].content for i, t in enumerate(parsed) if t.type == "heading_open"]
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


def short(path):
    return path.relative_to(ROOT).as_posix()


@pytest.mark.parametrize("path", PAGES + NOTEBOOKS, ids=short)
def test_links_resolve(path):
    inline = [child for token in tokens(path) for child in token.children or ()]
    links = [urlsplit(t.attrs.get("href") or t.attrs.get("src") or "") for t in inline if t.attrs]
    for link in (link for link in links if not link.scheme):
        target = path.parent / unquote(link.path) if link.path else path
        assert target.exists(), link.geturl()
        if link.fragment and target.suffix == ".md":
            assert unquote(link.fragment) in anchors(target), link.geturl()


@pytest.mark.parametrize("path", [page for page in PAGES if examples(page)], ids=short)
def test_examples_run(path, tmp_path):
    script = tmp_path / "examples.py"
    script.write_text("\n".join(examples(path)), encoding="utf-8")
    done = subprocess.run(
        [sys.executable, script], stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
