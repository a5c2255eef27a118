"""Generate paicli_kernel/tiny.py from the chapters' cells that are tagged `tiny`."""

from pathlib import Path

import nbformat

ROOT = Path(__file__).resolve().parent.parent
TARGET = ROOT / "paicli_kernel" / "tiny.py"
HEADER = '''\
"""A whole agent in one file: what chapters 01 to 05 and 07 of the PaiCLI Kernel course build.

It leaves out a sandbox, the hiding of secrets, streaming, images, reasoning that a provider wants
back, saved conversations, encodings other than UTF-8, MCP, and the aids for small models.
Set PAICLI_BASE_URL, PAICLI_API_KEY and PAICLI_MODEL. Run `python tiny.py "a task"`, or in a
notebook `%load_ext tiny`, `%tiny a task` and `%tiny /undo`. It asks before it writes or runs.
"""

import ast
import difflib
import inspect
import io
import json
import os
import re
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from dotenv import dotenv_values
from openai import OpenAI, OpenAIError


'''
# In a notebook this would run at once, so chapter 07 only quotes it.
FOOTER = """\
if __name__ == "__main__":
    try:
        respond(new_agent(), " ".join(sys.argv[1:]) or input("Task: "))
    except (ValueError, OpenAIError) as error:
        sys.exit(f"{type(error).__name__}: {error}")
"""


def generate() -> str:
    sections = []
    for path in sorted(ROOT.glob("notebooks/*.ipynb")):
        cells = nbformat.read(path, as_version=4).cells
        if code := [cell.source for cell in cells if "tiny" in cell.metadata.get("tags", ())]:
            title = cells[0].source.partition("\n")[0].removeprefix("# ")
            sections.append(f"# ---- Chapter {title}\n" + "\n\n\n".join(code))
    return HEADER + "\n\n\n".join([*sections, FOOTER])


if __name__ == "__main__":
    TARGET.write_text(generate(), encoding="utf-8")
