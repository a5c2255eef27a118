"""Running guided mode on scripted replies."""

from paicli_kernel import Agent
from paicli_kernel.guided import Guidance
from paicli_kernel.models import ScriptedModel

TABLE = "city,rain\n杭州,12\nLeeds,\nLisbon,3\n"


def block(code):
    return f"```python\n{code}\n```"


def run(prompt, *replies, **options):
    model = ScriptedModel(replies)
    result = Agent(model, hooks=[Guidance()], **{"mode": "full"} | options).run(prompt)
    return result, model.requests


def notes(result, kind):
    return [message.content for message in result.messages if message.note == kind]
