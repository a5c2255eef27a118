"""The published score of guided mode still comes out of its recordings, and the relay is fair."""

import json
from pathlib import Path

import pytest

from benchmarks.small_model import setups
from benchmarks.small_model.relay import MAX_TOKENS, Relay
from paicli_kernel.evals import Report, Setup, load_tasks, run_trial
from paicli_kernel.models import ScriptedModel, serve

RECORDINGS = Path(setups.__file__).with_name("recordings")


@pytest.mark.needs("bwrap")
@pytest.mark.parametrize("task", load_tasks("test"), ids=lambda task: task.id)
def test_a_recording_earns_the_score_that_is_kept(task):
    (kept,) = Report.load(setups.KEPT / "smollm3" / "guided.jsonl").by_task[task.id]
    trial = run_trial(Setup("guided", setups.BUILDERS["guided"], replay=RECORDINGS), task)
    assert (trial.passed, trial.answer, trial.tokens) == (kept.passed, kept.answer, kept.tokens)
    assert trial.fingerprint == kept.fingerprint


def test_the_relay_limits_every_reply_alike_and_asks_only_once(tmp_path):
    model, messages = ScriptedModel(["one", "two"]), [{"role": "user", "content": "Hi"}]
    with serve(model) as server:
        relay = Relay(server.url, tmp_path)
        first = relay.complete({"model": "m", "messages": messages})
        again = relay.complete({"model": "m", "messages": messages, "max_completion_tokens": 9999})
    assert first == again
    assert json.loads(first)["choices"][0]["message"]["content"] == "one"
    assert [(r.max_tokens, r.temperature) for r in model.requests] == [(MAX_TOKENS, 0)]
