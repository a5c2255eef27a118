import json
import threading

import pytest

from paicli_kernel import Agent, Hook, Message, ModelError, Reply, ToolError, tool
from paicli_kernel.core import events
from paicli_kernel.models import ScriptedModel, call
from tests.watching import Watch


@tool(effect="none")
def double(n: int) -> int:
    """Twice a number."""
    return 2 * n


def doubling(scene):
    return f"It is {scene.last}." if scene.results else call("double", n=21)


def test_a_result_goes_back_to_the_model_and_into_the_answer():
    result = Agent(ScriptedModel(doubling), [double]).run("Twice 21?")
    assert (result.text, result.stop_reason, result.steps) == ("It is 42.", "done", 2)
    assert result.usage.input_tokens > 0
    assert [m.role for m in result.messages] == ["user", "assistant", "tool", "assistant"]


def test_a_second_run_appends_to_the_same_prefix():
    model = ScriptedModel(doubling)
    agent = Agent(model, [double])
    agent.run("One")
    agent.run("Two")
    assert len(model.requests) == 4
    for before, after in zip(model.requests, model.requests[1:], strict=False):
        assert after.system == before.system
        assert after.messages[: len(before.messages)] == before.messages


def test_at_the_step_limit_the_model_sums_up_once_without_tools():
    model = ScriptedModel(lambda s: call("double", n=len(s.calls)) if s.tools else "Half done.")
    result = Agent(model, [double], max_steps=3).run("Go on for ever")
    assert (result.text, result.stop_reason, result.steps) == ("Half done.", "max_steps", 3)
    assert [bool(request.tools) for request in model.requests] == [True, True, True, False]
    assert "what is done" in model.requests[-1].messages[-1].content


def test_a_reply_cut_by_the_token_limit_is_not_called_done():
    model = ScriptedModel([Reply(Message("assistant", "The answer is"), cut_off=True)])
    assert Agent(model, []).run("Go").stop_reason == "length"


def test_events_come_in_order():
    watcher = Watch()
    Agent(ScriptedModel(doubling), [double], hooks=[watcher]).run("Go")
    minor = (events.MessageAdded, events.TextArrived, events.Decided)
    names = [type(e).__name__ for e in watcher.events if not isinstance(e, minor)]
    expected = "TurnStarted Asked Replied ToolStarted ToolFinished Asked Replied TurnEnded"
    assert names == expected.split()
    assert "".join(e.text for e in watcher.own(events.TextArrived)) == "It is 42."


def test_a_failing_observer_does_not_stop_the_run():
    class Broken(Hook):
        def on_event(self, turn, event):
            raise RuntimeError("broken")

    assert Agent(ScriptedModel(doubling), [double], hooks=[Broken()]).run("Go").text == "It is 42."


def test_a_failing_check_denies():
    ran = []

    class Broken(Hook):
        def before_tool(self, turn, call, tool):
            raise KeyError("oops")

    model = ScriptedModel([call("act"), "Oh."])
    result = Agent(model, [tool(lambda: ran.append(1), name="act")], hooks=[Broken()]).run("Go")
    assert not ran
    assert json.loads(result.messages[2].content)["error_code"] == "denied"


def test_a_failing_filter_withholds_the_result():
    class Broken(Hook):
        def after_tool(self, turn, call, result):
            raise ValueError(result.text)

    result = Agent(ScriptedModel(doubling), [double], hooks=[Broken()]).run("Go")
    assert "hook_failed" in result.text
    assert "42" not in result.text


def test_an_objection_sends_the_model_back():
    class Picky(Hook):
        def before_finish(self, turn, answer):
            return None if answer.content == "Better." else "Try again."

    model = ScriptedModel(["Poor.", "Better."])
    assert Agent(model, [], hooks=[Picky()]).run("Go").text == "Better."
    assert model.requests[1].messages[-1].content == "Try again."


def test_a_note_made_during_calls_waits_for_their_results():
    class Chatty(Hook):
        def after_tool(self, turn, call, result):
            turn.note("aside", "Noted.")
            return result

    model = ScriptedModel([[call("double", n=1), call("double", n=2)], "Done."])
    Agent(model, [double], hooks=[Chatty()]).run("Go")
    roles = [m.role for m in model.requests[1].messages]
    assert roles == ["user", "assistant", "tool", "tool", "user", "user"]


def test_a_stop_answers_the_remaining_calls_without_running_them():
    class Stop(Hook):
        def before_tool(self, turn, call, tool):
            turn.stop("budget", "No more.")
            raise ToolError("No more.", "budget")

    model = ScriptedModel([[call("double", n=1), call("double", n=2)], "Summary."])
    result = Agent(model, [double], hooks=[Stop()]).run("Go")
    assert (result.stop_reason, result.text) == ("budget", "Summary.")
    assert [json.loads(m.content)["error_code"] for m in result.messages[2:4]] == ["budget"] * 2


def test_recovery_is_tried_once():
    class Down:
        name, window, vision, asked = "down", 8000, False, 0

        def reply(self, request, emit):
            self.asked += 1
            raise ModelError("It is down.")

    class Hopeful(Hook):
        def recover(self, turn, error):
            return True

    model, watcher = Down(), Watch()
    with pytest.raises(ModelError, match="down"):
        Agent(model, [], hooks=[Hopeful(), watcher]).run("Go")
    assert model.asked == 2
    assert isinstance(watcher.events[-1].error, ModelError)


def test_an_interrupt_propagates_keeps_finished_results_and_the_next_turn_works():
    @tool
    def stall():
        raise KeyboardInterrupt

    model = ScriptedModel([[call("double", n=4), call("stall"), call("double", n=5)], "Back."])
    agent = Agent(model, [double, stall])
    with pytest.raises(KeyboardInterrupt):
        agent.run("Go")
    results = [m.content for m in agent.history if m.role == "tool"]
    assert results[0] == "8"
    assert [json.loads(text)["error_code"] for text in results[1:]] == ["interrupted"] * 2
    assert agent.run("Again").text == "Back."


def test_reads_overlap_and_results_keep_their_order():
    together, second_done = threading.Barrier(2, timeout=60), threading.Event()

    @tool(effect="none")
    def look(n: int):
        together.wait()
        if n == 1:
            assert second_done.wait(60)
        second_done.set()
        return n

    model = ScriptedModel([[call("look", n=1), call("look", n=2)], "Done."])
    result = Agent(model, [look]).run("Go")
    assert [m.content for m in result.messages if m.role == "tool"] == ["1", "2"]


def test_a_read_after_a_write_sees_the_write():
    box = []
    put = tool(lambda: box.append(1), name="put")
    count = tool(lambda: len(box), name="count", effect="none")
    model = ScriptedModel([[call("count"), call("put"), call("count")], "Done."])
    result = Agent(model, [put, count]).run("Go")
    assert [m.content for m in result.messages if m.role == "tool"] == ["0", "(no output)", "1"]


def test_an_agent_run_inside_a_tool_is_a_worker():
    inner, watcher = Agent(ScriptedModel(doubling), [double]), Watch()
    delegate = tool(lambda: inner.run("Go").text, name="delegate")
    outer = Agent(ScriptedModel([call("delegate"), "Done."]), [delegate], hooks=[watcher])
    result = outer.run("Go")
    own = sum(e.reply.usage.total_tokens for e in watcher.own(events.Replied))
    ended = watcher.own(events.Nested)[-1]
    assert result.usage.total_tokens == own + ended.event.result.usage.total_tokens
    assert ended.call_id == result.messages[1].calls[0].id
