"""Running pydantic-ai or smolagents on a task: the whole of it in the sandbox."""

import json
import subprocess
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from paicli_kernel.core.messages import Usage
from paicli_kernel.core.workspace import Workspace
from paicli_kernel.evals import Attempt, EvalError, Task
from paicli_kernel.safety.sandbox import require_sandbox
from paicli_kernel.safety.sandbox.terms import terms_for
from paicli_kernel.tools.processes import runner

from .relay import Relay

PEERS = ("pydantic-ai", "smolagents")
SCRIPT = Path(__file__).with_name("peer.py").resolve()


@dataclass(frozen=True)
class Peer:
    """Another framework's agent, in the shape that `evaluate` scores."""

    name: str
    model: str
    steps: int
    environment: Path  # a virtual environment with requirements.txt installed
    relay: Relay

    def attempt(self, task: Task, folder: Path, repeat: int) -> Attempt:
        if task.followups:
            raise EvalError(f"{task.id} has follow-ups, and the peers are given one prompt only.")
        job = {"peer": self.name, "model": self.model, "steps": self.steps, "prompt": task.prompt}
        ended = run_peer(job, folder, self.environment, self.relay)
        attempt = Attempt(ended["answer"], model=self.model, model_calls=len(ended["replies"]))
        for reply in ended["replies"]:
            usage, message = reply["usage"], reply["choices"][0]["message"]
            attempt.usage += Usage(usage["prompt_tokens"], usage["completion_tokens"])
            calls = [call["function"] for call in message.get("tool_calls") or ()]
            attempt.trace.append(f"  assistant  {message['content']}{calls or ''}")
        if error := ended.get("error"):
            if not ended["replies"]:
                raise EvalError(f"{self.name} did not start. {error}")
            attempt.stop_reason = "max_steps" if "UsageLimit" in error else "stuck"
            attempt.trace.append(f"  ended      {error}")
        return attempt


def run_peer(job: dict[str, Any], folder: Path, environment: Path, relay: Relay) -> dict[str, Any]:
    """`job` has the peer, model, steps and prompt. Gives its answer and the server's replies."""
    with tempfile.TemporaryDirectory() as home:
        terms = terms_for(Workspace(folder, Path(home)))
    terms = replace(terms, readable=[*terms.readable, str(environment), str(SCRIPT)])
    argv = require_sandbox().enforce([f"{environment}/bin/python", "-P", str(SCRIPT)], terms)
    variables = {"PATH": f"{environment}/bin:/usr/bin:/bin", "PYTHONUTF8": "1", "HOME": "/tmp"}
    pipe, replies = subprocess.PIPE, []
    with subprocess.Popen(
        argv, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=variables, text=True
    ) as peer:
        assert peer.stdin and peer.stdout
        source = Path(runner.__file__).read_text(encoding="utf-8")
        print(json.dumps(job | {"python_runner": source}), file=peer.stdin, flush=True)
        for message in map(json.loads, peer.stdout):
            if "request" not in message:
                return message | {"replies": replies}
            replies.append(json.loads(relay.complete(message["request"])))
            print(json.dumps(replies[-1]), file=peer.stdin, flush=True)
    return {"answer": "", "error": f"It ended with status {peer.returncode}.", "replies": replies}
