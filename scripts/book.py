"""Build the chapters and the manual into a static site, from their committed outputs."""

import argparse
import re
import shutil
import sys
import tempfile
from pathlib import Path

from sphinx.cmd.build import build_main

from paicli_kernel.course.material import lay_out

from .notebooks import ROOT

SECTIONS = {
    "notebooks": {"en": "Chapters", "zh": "章节"},
    "docs": {"en": "Manual", "zh": "手册（英文）"},
    "exercises": {"en": "Exercises", "zh": "练习"},
    "solutions": {"en": "Solutions", "zh": "参考答案"},
}
# For each language: its folder in the site, Sphinx's name for it, and the way to the other.
EDITIONS = {"en": (".", "en", "zh/", "中文"), "zh": ("zh", "zh_CN", "../", "English")}
SWITCH = """{%% extends "!page.html" %%}
{%% block announcement %%}
<a href="{{ content_root }}%s{{ pagename }}.html">%s</a>
{%% endblock %%}
"""
CONFIG = {
    "project": "PaiCLI Kernel",
    "extensions": ["myst_nb", "scripts.book_search"],
    "exclude_patterns": ["notebooks/data", "notebooks/recordings"],
    "nb_execution_mode": "off",
    "myst_heading_anchors": 3,
    "html_theme": "furo",
    "html_title": "PaiCLI Kernel",
    "html_show_copyright": False,
    "html_copy_source": False,
    "html_theme_options": {"announcement": "the switch"},
    "templates_path": ["_templates"],
    # Prompts after `%agent` are prose, which a Python lexer stumbles on.
    "suppress_warnings": ["misc.highlighting_failure"],
}


def stage(folder: Path, language: str = "en") -> None:
    """A copy of the course, with that language's README as its front page."""
    lay_out(folder, ROOT, language)
    _, sphinx_name, other, label = EDITIONS[language]
    readmes = {"en": folder / "README.md", "zh": folder / "README.zh.md"}
    # The switch takes the place of the link from one README to the other.
    front = re.sub(r"(?m)^\[\w+\]\(README[.\w]+\)\n", "", readmes[language].read_text("utf-8"))
    for readme in readmes.values():
        readme.unlink()
    for part, caption in SECTIONS.items():
        front += f"\n```{{toctree}}\n:hidden:\n:glob:\n:caption: {caption[language]}\n"
        front += f"\n{part}/*\n```\n"
    (folder / "index.md").write_text(front, encoding="utf-8")
    shutil.copy(ROOT / "paicli_kernel" / "tiny.py", folder / "tiny.py")
    for page in [folder / "index.md", *folder.glob("docs/*.md")]:
        page.write_text(
            page.read_text("utf-8").replace("paicli_kernel/tiny.py)", "tiny.py)"), "utf-8"
        )
    (folder / "_templates").mkdir()
    (folder / "_templates" / "page.html").write_text(SWITCH % (other, label), encoding="utf-8")
    settings = CONFIG | {"language": sphinx_name}
    (folder / "conf.py").write_text("".join(f"{k} = {v!r}\n" for k, v in settings.items()), "utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("site", nargs="?", type=Path, default=ROOT / "site", help="where to build")
    site = parser.parse_args().site
    for language, (place, *_) in EDITIONS.items():
        with tempfile.TemporaryDirectory() as scratch:
            source, built = Path(scratch, "source"), Path(scratch, "site")
            stage(source, language)
            # With -W a broken link fails the build.
            if status := build_main(["-q", "-W", str(source), str(built)]):
                sys.exit(status)
            hidden = shutil.ignore_patterns(".*")
            shutil.copytree(built, site / place, dirs_exist_ok=True, ignore=hidden)
    print(f"Open {site / 'index.html'}")


if __name__ == "__main__":
    main()
