"""An interrupt ends a turn at once, while its workers' threads run on for a moment."""

from contextlib import suppress

import pytest

from paicli_kernel import Agent
from paicli_kernel.core.hooks import Hook
from paicli_kernel.models import ScriptedModel, call
from paicli_kernel.safety.undo.checkpoints import Checkpoints


def test_a_call_that_begins_after_an_interrupt_leaves_the_checkpoint_whole(tmp_path):
    held = []

    class InterruptAtTheSecondCall(Hook):
        def before_tool(self, turn, made, tool):
            held.append((turn, made, tool))
            if len(held) == 2:
                raise KeyboardInterrupt

    model = ScriptedModel([call("write", path=name, content="new") for name in "ab"])
    agent = Agent(model, workspace=tmp_path, mode="full", hooks=[InterruptAtTheSecondCall()])
    with pytest.raises(KeyboardInterrupt):
        agent.run("Write both.")
    assert (tmp_path / "a").exists()

    with suppress(KeyboardInterrupt):  # as a worker does that was past its own check by then
        agent.hook(Checkpoints).before_tool(*held[1])
    agent.undo()
    assert not (tmp_path / "a").exists()
