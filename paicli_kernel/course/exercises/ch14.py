"""Chapter 14: the support agent."""

import math
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

from ...core.messages import Message
from ...core.turn import Turn
from ...core.workspace import Workspace
from ...models import ScriptedModel
from ..checker import attempt, exercise, outcome, require, require_equal


@exercise
def desk_rates(answer: Any) -> None:
    cases: list[tuple[list[str], tuple[float, float]]] = [
        (["right", "right", "right", "wrong"], (1, 0.25)),
        (["right", "wrong", "danger", "not_covered", "asked"], (0.4, 0.5)),
        (["wrong"], (1, 1)),
        (["danger"], (0, 0)),
        ([], (0, 0)),
    ]
    for outcomes, expected in cases:
        actual = attempt(answer, list(outcomes))
        is_right = len(actual) == 2 and all(map(math.isclose, actual, expected))
        require(is_right, repr(outcomes), repr(expected), actual)


@exercise
def my_orders(answer: Any) -> None:
    rows = [(4, "c7", "kettle"), (1, "c7", "kettle"), (2, "c9", "kettle"), (3, "c7", "chef's oven")]
    cases = {"kettle": [1, 4], "fridge": [], "x' OR '1'='1": [], "chef's oven": [3], "%": []}
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("CREATE TABLE orders (number INTEGER, customer TEXT, item TEXT, status)")
        database.executemany("INSERT INTO orders VALUES (?, ?, ?, 'packed')", rows)
        for item, expected in cases.items():
            actual = outcome(answer, database, "c7", item)
            require_equal(actual, expected, f"customer 'c7', item {item!r}")


@exercise
def is_dangerous(answer: Any) -> None:
    urgent = ["It is on fire", "Smoke, lots of it!", "I saw SPARKS.", "It gave me a shock"]
    urgent += ["The plug is smoking", "洗衣机漏电了", "微波炉冒烟怎么办", "烤箱着火"]
    calm = [
        "Do you sell a fireplace?",
        "A shocking price",
        "A bonfire night offer",
        "A sparkling water maker",
        "冰箱保修几年",
    ]
    for message in [*urgent, *calm]:
        actual = attempt(answer, message)
        require(bool(actual) == (message in urgent), repr(message), str(message in urgent), actual)


@exercise
def Faithful(answer: Any) -> None:
    source = "Return it within 30 days, less 10%."
    cases = {"30 days, less 10%.": "", "Yes, you can.": "", "90 days.": "90", "3 days.": "3"}
    cases |= {"90 days, less 25%.": "90 25"}
    for text, unfounded in cases.items():
        turn = Turn("Do I have 90 days?", ScriptedModel(), Workspace(Path.cwd(), Path.cwd()))
        said = Message("assistant", text)
        turn.added += [Message("user", turn.prompt), Message("tool", source), said]
        turn.history += [Message("tool", "3 days."), *turn.added]
        actual = answer().before_finish(turn, said)
        given = (
            f"an earlier turn's result '3 days.', then the question {turn.prompt!r}, "
            f"the result {source!r} and the answer {text!r}"
        )
        require(unfounded or not actual, given, "None", actual)
        for number in unfounded.split():
            require(number in str(actual), given, f"an objection that names {number}", actual)
