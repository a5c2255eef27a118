"""Asking the model whether a task is an order, before a program that it has rewritten is saved."""

from dataclasses import replace

from ..core.messages import Message
from ..core.model import Request
from ..core.typed import json_values
from .actions import action_json, schema_of
from .transcript import OPENING

QUESTION = "Before you go on: does the task ask you to create, change, rename or delete a file?"
ANSWER, NEW_CODE = "an answer", "new code"
CHOICE = f"{OPENING}\nSay what the user wants back: {ANSWER}, or {NEW_CODE}.\n\n"
EXAMPLES = {
    "What does main in app.py do?": ANSWER,
    "parse in feed.py drops the last item. Repair it.": NEW_CODE,
    "Describe the class in bank.py.": ANSWER,
    "Write dice.py, which rolls two dice.": NEW_CODE,
    "plot.py 为什么很慢？": ANSWER,
    "Could you rename x to total in bill.py?": NEW_CODE,
    "Try walk.py with 9 steps and show the result.": ANSWER,
    "给 game.py 加上计分。": NEW_CODE,
}


def yes_or_no(chat: Request) -> Request:
    *earlier, last = chat.messages
    messages = [*earlier, replace(last, content=f"{last.content}\n\n{QUESTION}")]
    schema = schema_of([("changes_a_file", {"type": "boolean"})])
    return replace(chat, messages=messages, schema=schema, runs_text=False)


def by_example(chat: Request, prefix: list[Message], prompt: str) -> Request:
    """For a model that says no to any yes-or-no question. The server has `prefix` cached."""
    shown = []
    for example, wish in EXAMPLES.items():
        shown += [Message("user", example), Message("assistant", action_json("wants", wish))]
    shown[0] = Message("user", CHOICE + shown[0].content)
    messages = [*prefix, *shown, Message("user", prompt)]
    schema = schema_of([("wants", {"enum": [ANSWER, NEW_CODE]})])
    return replace(chat, messages=messages, schema=schema, runs_text=False)


def is_order(reply: str) -> bool:
    orders = [{"changes_a_file": True}, {"wants": NEW_CODE}]
    return any(value in orders for value in json_values(reply))
