"""What every team is made of: fresh copies of agents, run as tools or side by side."""

import re
from collections.abc import Iterable
from concurrent.futures import Future
from contextlib import suppress
from threading import Event

from ..agent import Agent, merge_hooks
from ..core.background import in_thread, wait_for
from ..core.calls import MAX_PARALLEL
from ..core.loop import run_loop
from ..core.messages import Message
from ..core.results import RunResult, StopReason, ToolError
from ..core.tool import Tool, tool
from ..core.turn import Turn
from .reflection import Verify


def fresh(agent: Agent) -> Agent:
    """A copy with an empty history, so that one agent can do several jobs at once."""
    copy = agent.worker(agent.name)
    standard = {type(hook) for hook in copy.hooks}
    copy.hooks = merge_hooks([h for h in agent.hooks if type(h) not in standard], copy.hooks)
    return copy


def as_tool(agent: Agent, name: str = "", description: str = "", parallel: bool = True) -> Tool:
    """Let other agents hand work to this one. Each call starts with an empty context.

    Args:
        name, description: by default, from the agent's name and its instructions.
        parallel: whether calls in one reply may overlap. Pass False if they would clash.
    """

    def delegate(task: str) -> str:
        """Hand a task to another agent.

        Args:
            task: The whole task. The other agent sees nothing of this conversation.
        """
        worker = fresh(agent)
        worker.name = name or agent.name
        result = worker.run(task)
        if result.stop_reason != "done":
            message = f"{worker.name} did not finish. It said: {result.text}"
            raise ToolError(message, result.stop_reason, "Give it less to do, or do it yourself.")
        return result.text

    role = agent.instructions.strip().partition("\n")[0]
    return tool(
        delegate,
        name=name or re.sub(r"\s+", "_", agent.name),
        description=description or f"Hand a task to the agent {name or agent.name}. {role}".strip(),
        effect="none",  # delegating changes nothing; each call of the worker is judged by itself
        parallel=parallel,
    )


def side_by_side(jobs: Iterable[tuple[Agent, str]]) -> list[RunResult]:
    """Run each agent on its prompt, several at a time. Results keep the order of the jobs."""
    waiting, results = list(jobs), list[RunResult]()
    for start in range(0, len(waiting), MAX_PARALLEL):
        batch = waiting[start : start + MAX_PARALLEL]
        results += _gather([_start(agent, prompt) for agent, prompt in batch])
    return results


def _start(agent: Agent, prompt: str) -> Future[RunResult]:
    """Returns once the turn has begun, so that workers are always listed in the same order."""
    begun = Event()

    def work() -> RunResult:
        with agent.turn(prompt) as turn:
            begun.set()
            return run_loop(turn)

    future = in_thread(work)
    future.add_done_callback(lambda _: begun.set())
    begun.wait()
    return future


def _gather(futures: list[Future[RunResult]]) -> list[RunResult]:
    for future in futures:
        with suppress(Exception):  # one worker's error must not leave the rest running unseen
            wait_for(future)
    return [future.result() for future in futures]


def turn_notes(turn: Turn) -> list[Message]:
    """What came with the prompt (attachments, variables, recalled facts), for a worker to see."""
    return [message for message in turn.added if message.note not in ("", "format")]


def conclude(turn: Turn, text: str, reason: StopReason) -> RunResult:
    """End a turn whose answer its workers wrote, so that the conversation can go on from it."""
    turn.add(answer := Message("assistant", text))
    checks = [hook for hook in turn.chain if isinstance(hook, Verify) and reason == "done"]
    # Nobody here can be sent back to work, so the first failure is final.
    if any(check.before_finish(turn, answer) or turn.stop_reason for check in checks):
        text, reason = f"{text}\n\n(This answer did not pass the check.)", "stuck"
    return turn.finish(text, reason)
