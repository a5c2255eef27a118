import asyncio
import functools
import inspect
import json
import sqlite3
import sys
import threading
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field

from paicli_kernel import Agent, ToolCall, ToolError, Workspace, tool
from paicli_kernel.models import ScriptedModel, call


def outcome(fn, *calls, **arguments):
    """What the model reads after it calls `fn`."""
    made = tool(fn)
    model = ScriptedModel([calls[0] if calls else call(made.name, **arguments), "Done."])
    return Agent(model, [made]).run("Go").messages[2].content


def error_of(text):
    report = json.loads(text)
    assert set(report) == {"status", "error_code", "message", "suggestion"}
    assert report["status"] == "error"
    assert report["suggestion"]
    return report


@tool
def order(item: str, count: int = 1, size: Literal["S", "L"] = "S", tags: list[str] | None = None):
    """Order something.

    Use it only when asked.

    Args:
        item: what to order,
            by name.
    """
    return {"item": item, "count": count, "size": size, "tags": tags}


def test_the_schema_comes_from_the_signature_and_docstring():
    assert order.description == "Order something.\n\nUse it only when asked."
    assert order.parameters == {
        "type": "object",
        "properties": {
            "item": {"type": "string", "description": "what to order, by name."},
            "count": {"type": "integer", "default": 1},
            "size": {"type": "string", "enum": ["S", "L"], "default": "S"},
            "tags": {"type": "array", "items": {"type": "string"}},
        },
        "required": ["item"],
    }


def test_a_tool_is_still_its_function():
    assert order("茶")["item"] == "茶"
    assert "def order" in inspect.getsource(order)


@pytest.mark.parametrize(
    ("given", "key", "value"),
    [
        ({"count": "3"}, "count", 3),
        ({"count": 3.0}, "count", 3),
        ({"count": None}, "count", 1),
        ({"item": 42}, "item", "42"),
        ({"tags": '["a"]'}, "tags", ["a"]),
        ({"item": '["a"]', "tags": '["b"]'}, "item", '["a"]'),
    ],
)
def test_plain_meanings_are_coerced(given, key, value):
    assert json.loads(outcome(order, **{"item": "tea"} | given))[key] == value


@pytest.mark.parametrize("given", [{"count": "three"}, {"count": 2.5}, {"size": "M"}, {"cont": 2}])
def test_a_bad_argument_is_named(given):
    report = error_of(outcome(order, item="tea", **given))
    assert report["error_code"] == "invalid_arguments"
    assert next(iter(given)) in report["message"]


def test_a_missing_argument_is_named():
    assert "item" in error_of(outcome(order))["message"]


def test_an_unknown_tool_gets_the_nearest_name():
    report = error_of(outcome(order, call("ordr")))
    assert report["error_code"] == "unknown_tool"
    assert "Did you mean order?" in report["suggestion"]


def test_unreadable_arguments_are_never_run():
    ran = []
    made = tool(lambda: ran.append(1), name="act")
    report = error_of(outcome(made, ToolCall("act", problem="Cut off.")))
    assert (report["error_code"], ran) == ("invalid_json", [])


def test_models_constraints_and_awkward_names():
    class Point(BaseModel):
        x: int

    def plot(point: Point, schema: str, _copy: Annotated[int, Field(gt=0)], title: str = "t"):
        return point.x + _copy

    assert list(tool(plot).parameters["properties"]) == ["point", "schema", "_copy", "title"]
    assert outcome(plot, point={"x": "2"}, schema="s", _copy=1) == "3"
    assert "greater than 0" in outcome(plot, point={"x": 2}, schema="s", _copy=0)


def test_the_workspace_is_injected_and_hidden(folder):
    def where(workspace: Workspace):
        return workspace.root

    assert tool(where).parameters["properties"] == {}
    assert outcome(where) == str(folder)
    assert error_of(outcome(where, workspace="/"))["error_code"] == "invalid_arguments"


def test_partials_and_methods():
    def add(a: int, b: int):
        """Add."""
        return a + b

    class Shop:
        def price(self, item: str):
            return len(item)

    assert tool(functools.partial(add, 1)).description == "Add."
    assert outcome(functools.partial(add, 1), b=2) == "3"
    assert outcome(Shop().price, item="tea") == "3"


def test_exceptions_and_a_tools_own_errors():
    def sold_out():
        raise ToolError("No tea left.", code="sold_out", suggestion="Offer coffee.")

    assert error_of(outcome(sold_out))["suggestion"] == "Offer coffee."
    assert "ZeroDivisionError" in error_of(outcome(tool(lambda: 1 / 0, name="f")))["message"]
    assert "SystemExit" in error_of(outcome(tool(lambda: sys.exit(2), name="f")))["message"]


def test_an_async_tool_works_even_inside_a_running_loop():
    async def slowly(n: int):
        await asyncio.sleep(0)
        return n + 1

    async def main():
        return outcome(slowly, n=1)

    assert asyncio.run(main()) == "2"


def test_a_timeout_gives_up_on_a_plain_function():
    release = threading.Event()
    report = error_of(outcome(tool(lambda: release.wait(), name="hang", timeout=0.05)))
    release.set()
    assert report["error_code"] == "timeout"


def test_a_timeout_cancels_a_coroutine():
    cancelled = threading.Event()

    @tool(timeout=2)
    async def hang():
        try:
            await asyncio.Event().wait()
        finally:
            cancelled.set()

    assert error_of(outcome(hang))["error_code"] == "timeout"
    assert cancelled.wait(60)


@pytest.mark.parametrize(
    ("retries", "error", "tries"),
    [(0, OSError(), 1), (1, OSError(), 2), (5, OSError(), 3), (5, ToolError("No."), 1)],
)
def test_retries_happen_only_where_asked_for(retries, error, tries):
    made = []

    @tool(retries=retries)
    def flaky():
        made.append(1)
        if len(made) < 3:
            raise error
        return "fine"

    assert (outcome(flaky) == "fine") == (tries == 3)
    assert len(made) == tries


def test_a_tool_may_use_an_object_bound_to_the_callers_thread():
    database = sqlite3.connect(":memory:")
    assert outcome(tool(lambda: database.execute("select 1").fetchall(), name="query")) == "[[1]]"
    database.close()


def test_lone_surrogates_are_replaced():
    assert outcome(tool(lambda: "a\udc80b", name="odd")) == "a\ufffdb"


def test_what_cannot_be_a_tool_is_explained():
    def takes_lock(lock: threading.Event): ...

    with pytest.raises(TypeError, match="takes_lock cannot be a tool.*JSON"):
        tool(takes_lock)
    with pytest.raises(ValueError, match="name="):
        tool(lambda: 1)
    with pytest.raises(ValueError, match="Unknown effect"):
        tool(order, effect="reads")
    with pytest.raises(TypeError, match="must be a function"):
        tool("read")


def test_a_tool_made_again_keeps_what_was_declared():
    @tool(effect="read", paths=("path", "other"), parallel=False)
    def compare(path: str, other: str) -> None: ...

    again = tool(compare, effect="read", timeout=5)
    assert (again.paths, again.parallel, again.timeout) == (("path", "other"), False, 5)
    assert tool(compare, effect="write").paths == ("path", "other")
    assert tool(tool(compare.fn), effect="write").paths == ("path",)
