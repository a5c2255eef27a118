"""Imports point down the layers of docs/architecture.md, and importing has no side effects."""

import ast
import inspect
import re
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import pytest

import paicli_kernel
from paicli_kernel import Agent
from paicli_kernel.core.loop import run_loop
from paicli_kernel.models import ScriptedModel, call, serve

PACKAGE = Path(paicli_kernel.__file__).parent
LAYERS = [
    {"core"},
    {"models", "tools", "safety", "context", "memory"},
    {"agent", "settings"},
    {"patterns", "mcp", "knowledge"},
    {"course", "evals"},
    {"notebook", "cli", "__main__"},
]
LAYER_OF = {part: number for number, parts in enumerate(LAYERS) for part in parts}
MODULES = sorted(path for path in PACKAGE.rglob("*.py") if path != PACKAGE / "__init__.py")
READING = (Path(__file__).parents[1] / "docs" / "reading.md").read_text(encoding="utf-8")
ROUTE = [PACKAGE / name for name in re.findall(r"(?m)^\| `(\S+\.py)` ", READING)]


def imported_by(path):
    package = ".".join(path.relative_to(PACKAGE.parent).parts[:-1])
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{base}.{alias.name}" for alias in node.names)


def test_imports_never_point_up():
    upward = []
    for path in MODULES:
        own = LAYER_OF[path.relative_to(PACKAGE).parts[0].removesuffix(".py")]
        for name in imported_by(path):
            top, part = [*name.split("."), ""][:2]
            if top == "paicli_kernel" and part != "__version__" and LAYER_OF[part] > own:
                upward.append(f"{path.relative_to(PACKAGE)} imports {name}")
    assert not upward


def test_the_core_knows_neither_ipython_nor_openai():
    names = {name.split(".")[0] for p in PACKAGE.glob("core/*.py") for name in imported_by(p)}
    assert "pydantic" in names
    assert not names & {"IPython", "openai"}


def test_the_loop_is_one_screen():
    assert len(inspect.getsourcelines(run_loop)[0]) <= 30


def test_the_reading_route_is_short_and_has_every_standard_hook_and_tool():
    agent = Agent()
    parts = [run_loop, Agent, *map(type, agent.hooks), *(tool.fn for tool in agent.tools)]
    assert {Path(inspect.getfile(part)) for part in parts} <= set(ROUTE)
    assert sum(len(path.read_bytes().splitlines()) for path in ROUTE) <= 4500


def test_each_folder_off_the_route_is_named_with_a_place_to_start():
    starts = dict(re.findall(r"(?m)^\| `(\S+)/` .*`(\w+\.py)` \|$", READING))
    inner = {p.parent for part in LAYERS[1] for p in PACKAGE.glob(f"{part}/*/__init__.py")}
    assert {PACKAGE / folder for folder in starts} == {*inner, PACKAGE / "settings"}
    assert all((PACKAGE / folder / file).is_file() for folder, file in starts.items())


def test_an_agent_at_work_loads_no_optional_part(monkeypatch):
    script = [call("write", path="a.txt", content="a"), call("grep", pattern="a"), "Done."]
    code = (
        "import sys, paicli_kernel\n"
        "assert paicli_kernel.Agent(mode='workspace').run('Go').text == 'Done.'\n"
        "print(*sys.modules)"
    )
    with serve(ScriptedModel(script)) as server:
        monkeypatch.setenv("PAICLI_BASE_URL", server.url)
        loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    optional = [*set().union(*LAYERS[3:]), "models.scripted", "models.recorded"]
    assert "paicli_kernel.models.client" in loaded
    assert not {f"paicli_kernel.{part}" for part in optional} & set(loaded)


@pytest.mark.parametrize("statement", ["import paicli_kernel", "from paicli_kernel import *"])
def test_importing_prints_nothing_writes_nothing_and_loads_nothing_heavy(statement, home, folder):
    heavy = {"openai", "mcp", "ipywidgets", "numpy", "IPython", "matplotlib"}
    code = f"{statement}\nimport sys\nassert not {heavy} & set(sys.modules), sys.modules.keys()"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert not [*home.parent.iterdir(), *folder.iterdir()]
