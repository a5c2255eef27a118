import pytest

from paicli_kernel import Agent
from paicli_kernel.models import ChatModel, ScriptedModel, call, serve
from paicli_kernel.patterns import Temperatures, Verify, as_tool


def ping() -> str:
    return "pong"


def heat(model):
    return [(request.temperature, bool(request.tools)) for request in model.requests]


def test_both_temperatures_reach_the_provider():
    with serve(ScriptedModel([call("ping"), "Draft.", "Final."])) as server:
        model = ChatModel("scripted", base_url=server.url, api_key="none")
        assert Agent(model, [ping], hooks=[Temperatures(0, 0.9)]).run("Go.").text == "Final."
    sent = [(body["temperature"], "tools" in body) for body in server.requests]
    assert sent == [(0, True), (0, True), (0.9, False)]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"tools": [], "hooks": [Temperatures(0, 0.9)]}, (0.9, False)),
        ({"tools": [ping], "hooks": [Temperatures(0.3, 0.3)]}, (0.3, True)),
        ({"tools": [ping], "hooks": [Temperatures(0, 0.9)], "max_steps": 1}, (0, True)),
    ],
    ids=["no tools", "equal", "last step"],
)
def test_no_second_request_where_it_is_of_no_use(options, expected):
    agent = Agent(ScriptedModel(["Final."]), **options)
    assert (agent.run("Go.").stop_reason, heat(agent.model)) == ("done", [expected])


def test_a_rejected_answer_gets_its_tools_back():
    model = ScriptedModel(["draft", "wrong", call("ping"), "draft", "right"])
    hooks = [Verify(lambda answer: answer != "wrong"), Temperatures(0, 1)]
    assert Agent(model, [ping], hooks=hooks).run("Go.").text == "right"
    assert heat(model) == [(0, True), (1, False), (0, True), (0, True), (1, False)]


def test_workers_only_choose():
    worker = Agent(ScriptedModel(["Report."]), [ping])
    model = ScriptedModel([call("w", task="Go."), "Draft.", "Final."])
    Agent(model, [as_tool(worker, "w")], hooks=[Temperatures(0.1, 1)]).run("Go.")
    assert heat(worker.model) == [(0.1, True)]


def test_out_of_range():
    with pytest.raises(ValueError, match="0 to 2"):
        Temperatures(answer=7)


def test_one_for_a_run_overrules_the_agents_own():
    model = ScriptedModel(lambda scene: "An answer.")
    Agent(model, hooks=[Temperatures()]).run("Go", hooks=[Temperatures(0.1, 1)])
    assert [request.temperature for request in model.requests] == [0.1, 1]
