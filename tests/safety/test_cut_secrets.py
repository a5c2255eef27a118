"""A tool that cuts its own result leaves no part of a key."""

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook, new_output

from paicli_kernel import Agent
from paicli_kernel.models import ScriptedModel, call

KEY = "ghp_" + "A1b2C3" * 6  # invented


@pytest.mark.parametrize(
    ("attempt", "line"),
    [
        (call("read", path="a.txt"), "x" * 1669 + f" {KEY} " + "tail " * 100),
        (call("grep", pattern="here"), "here " + "x" * 270 + f" {KEY} " + "tail " * 100),
        (call("bash", command="cat a.txt"), "head " * 100 + f"{KEY} " + "x" * 1675),
        (call("bash", command="cat a.txt"), f"{KEY}\n" * 3000 + "xxxx"),
        (call("edit", path="a.txt", old="xxxx", new="y"), "x" * 170 + f" {KEY}"),
    ],
    ids=["read", "grep", "bash", "nothing but keys", "edit"],
)
def test_a_cut_through_a_key_shows_none_of_it(folder, attempt, line):
    (folder / "a.txt").write_text(line)
    result = (
        Agent(ScriptedModel([attempt, "Done."], window=4000), mode="full")
        .run("Look")
        .messages[2]
        .content
    )
    assert "xxxx" in result and "A1b2C3" not in result


def test_nor_does_the_cut_of_a_cells_output(folder):
    outputs = [
        new_output("stream", text="x" * n + f" {KEY} " + "y" * 2000) for n in range(600, 760, 20)
    ]
    nbformat.write(new_notebook(cells=[new_code_cell("1", outputs=outputs)]), folder / "a.ipynb")
    result = Agent(ScriptedModel([call("read", path="a.ipynb"), "Done."])).run("Look")
    assert "[Cut here" in result.messages[2].content and "A1b2C3" not in result.messages[2].content
