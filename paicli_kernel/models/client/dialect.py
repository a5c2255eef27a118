"""The body of a request, in the form that one server has turned out to accept."""

import json
from dataclasses import dataclass

from ...core.messages import Message
from ...core.model import Request
from ..wire import Encoder, Json, to_bytes
from .errors import Refusal


@dataclass(frozen=True)
class Change:
    """What to do differently once a server's error has matched `complaint`."""

    name: str
    complaint: str
    sent: str  # it applies only if the refused body held this
    notice: str = ""  # what the user loses by it


# In order: the first that fits an error is made. There is none that drops the tools.
CHANGES = [
    Change("no_effort", r"reasoning.effort", '"tools":', "This model takes tools only with its "
           "reasoning switched off, so it is off."),
    Change("rename_max_tokens", "max_completion_tokens", '"max_tokens":'),
    Change("no_max_tokens", r"max_(completion_)?tokens", '_tokens":', "The server refuses the "
           "limit on output tokens, so its own applies."),
    Change("no_temperature", "temperature", '"temperature":', "The server refuses that "
           "temperature, so its own applies."),
    Change("no_stream_options", "stream_options|include_usage", '"stream_options":'),
    Change("no_stream", r"\bstream(ing)?\b.{0,40}(support|verif)|(support|verif).{0,40}\bstream",
           '"stream":'),
    Change("no_schema", "response.format|json.schema", '"json_schema":', "The server cannot "
           "enforce a JSON schema, so the model is only asked to follow it."),
    Change("no_format", "response.format|json.object", '"json_object"'),
    Change("pad_signatures", r"thought.?signature", '"tool_calls":'),
    Change("pad_reasoning", r"reasoning_content.{0,60}(missing|must be passed)"
           r"|missing.{0,20}reasoning_content", '"assistant"'),
    Change("no_reasoning", r"^(?!.*(missing|must be passed)).*(reasoning(?!.effort)|extra_content)",
           '"assistant"'),
    Change("no_images", r"image|vision|multi.?modal", '"image_url"', "The server refuses the "
           "images, so they are left out."),
    Change("no_system", r"system (role|message|prompt).{0,20}not|developer instruction",
           '"system"'),
]  # fmt: skip


class Dialect:
    """Starts with the plainest request, and remembers each change that an error called for."""

    def __init__(self, model: str) -> None:
        self.model = model
        self.changes: set[str] = set()
        self._encoder = Encoder(model)

    def adapt(self, refusal: Refusal, body: bytes, made: frozenset[str]) -> Change | None:
        """The change that answers a refusal of `body`, encoded with the changes `made`."""
        if refusal.status not in (200, 400, 404, 422, 500) or refusal.is_overflow:
            return None
        for change in CHANGES:
            is_open = change.name not in made and change.sent.encode() in body
            if is_open and refusal.mentions(change.complaint):
                self.changes.add(change.name)
                return change
        return None

    def encode(self, request: Request, vision: bool) -> bytes:
        made, system, messages = self.changes, request.system, request.messages
        encoder = Encoder(
            self.model,
            vision and "no_images" not in made,
            returns_reasoning="no_reasoning" not in made,
            pads_reasoning="pad_reasoning" in made,
            pads_signatures="pad_signatures" in made,
        )
        if encoder != self._encoder:  # else keep the one that has the history cached
            self._encoder = encoder
        if "no_system" in made and system:
            system, messages = "", [Message("user", system, note="instructions"), *messages]
        if "no_schema" in made and request.schema:
            ask = f"Reply with JSON alone, in this schema: {json.dumps(request.schema)}"
            messages = [*messages, Message("user", ask, note="format")]
        head = to_bytes(self._parameters(request))[:-1]
        pieces = self._encoder.encode(system, messages) or [b""]
        pieces[0] = b'%b,"messages":[%b' % (head, pieces[0])
        pieces[-1] += b"]}"
        return b",".join(pieces)  # the one copy that is made of a long history

    def _parameters(self, request: Request) -> Json:
        made = self.changes
        body: Json = {"model": self.model}
        if "no_stream" not in made:
            body["stream"] = True
        if not made & {"no_stream", "no_stream_options"}:
            body["stream_options"] = {"include_usage": True}
        if request.temperature is not None and "no_temperature" not in made:
            body["temperature"] = request.temperature
        if request.max_tokens is not None and "no_max_tokens" not in made:
            name = "max_completion_tokens" if "rename_max_tokens" in made else "max_tokens"
            body[name] = request.max_tokens
        if request.schema and "no_schema" not in made:
            schema = {"name": "reply", "schema": request.schema}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        elif request.schema and "no_format" not in made:
            body["response_format"] = {"type": "json_object"}
        if request.tools:
            body["tools"] = [tool.definition for tool in request.tools]
        if request.tools and "no_effort" in made:
            body["reasoning_effort"] = "none"
        return body
