"""The set-ups that are compared: ours with each mix of changes, and the peers."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from paicli_kernel import Agent, Hook
from paicli_kernel.core.model import Model, Request
from paicli_kernel.core.turn import Turn
from paicli_kernel.evals import sandboxed_agent
from paicli_kernel.guided import CHANGES, Guidance
from paicli_kernel.tools import python, read

STEPS = 6
KEPT = Path(__file__).parents[2] / "notebooks" / "data" / "12" / "results"  # a folder a model
# None is the agent without guided mode.
MIXES: dict[str, Sequence[str] | None] = {
    "plain": None,
    "guided": CHANGES,
    **{f"no-{out}": [change for change in CHANGES if change != out] for out in CHANGES},
}


def build(changes: Sequence[str] | None, model: Model, folder: Path) -> Agent:
    agent = sandboxed_agent(model, folder, STEPS)
    guidance = agent.hook(Guidance)
    guidance.enabled, guidance.changes = changes is not None, tuple(changes or ())
    return agent


class OneLinePrompt(Hook):
    def shape_context(self, turn: Turn, request: Request) -> Request:
        return replace(request, system="Use the tools to do the task in the current folder.")


def two_tools(model: Model, folder: Path) -> Agent:
    """The least that could do the tasks. It shows what our prompt and other tools cost."""
    agent = build(None, model, folder)
    agent.tools, agent.hooks = [read, python], [*agent.hooks, OneLinePrompt()]
    return agent


BUILDERS: dict[str, Callable[[Model, Path], Agent]] = {
    **{name: partial(build, changes) for name, changes in MIXES.items()},
    "two-tools": two_tools,
}
