"""A tool that cuts its own result leaves no part of a key."""

import pytest

from paicli_kernel import Agent
from paicli_kernel.models import ScriptedModel, call

KEY = "ghp_" + "A1b2C3" * 6  # invented


@pytest.mark.parametrize(
    ("attempt", "line"),
    [
        (call("read", path="a.txt"), "x" * 1669 + f" {KEY} " + "tail " * 100),
        (call("grep", pattern="here"), "here " + "x" * 270 + f" {KEY} " + "tail " * 100),
        (call("bash", command="cat a.txt"), "head " * 100 + f"{KEY} " + "x" * 1675),
    ],
    ids=["read", "grep", "bash"],
)
def test_a_cut_through_a_key_shows_none_of_it(folder, attempt, line):
    (folder / "a.txt").write_text(line)
    result = Agent(ScriptedModel([attempt, "Done."], window=4000)).run("Look").messages[2].content
    assert "xxxx" in result and "A1b2C3" not in result
