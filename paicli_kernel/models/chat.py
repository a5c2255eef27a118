"""A real model, at any endpoint that speaks the chat-completions format."""

import random
import time
from dataclasses import replace
from typing import TYPE_CHECKING

from ..core.events import Emit, Notice, Retrying
from ..core.messages import Message
from ..core.model import ModelError, Reply, Request
from ..core.turn import current_turn
from .client.abilities import Abilities
from .client.dialect import Dialect
from .client.errors import Endpoint, Refusal, Transient
from .client.probes import Facts
from .client.stream import ReplyAssembler
from .client.text import is_written_call
from .client.transport import Stalled, Transport
from .providers import is_loopback
from .wire import Json

if TYPE_CHECKING:
    from openai import OpenAI

FIRST_WAIT = 0.5  # seconds; it doubles with each retry
MAX_WAIT = 120.0
USE_TOOLS = "You wrote a tool call as text, so nothing ran. Call the tool properly, or answer."


class ChatModel:
    """A model behind an HTTP endpoint. It reads no settings: `connect` does that.

    Args:
        name: the model's name at the endpoint. By default the provider's, or the one served.
        base_url, provider: either is enough. `provider` names a row of `PROVIDERS`.
        api_key: no other key is ever sent. `key_source` says where it is set, if it is refused.
        window, vision: by default what the endpoint or the provider's row says.
        temperature, max_tokens: for requests that set none. By default neither is sent.
        timeout: seconds of silence before giving up; 300, or 900 for a server on this machine.
        retries: further tries after a failure that may pass.
    """

    def __init__(
        self,
        name: str = "",
        *,
        base_url: str = "",
        api_key: str | None = None,
        key_source: str = "",
        provider: str = "",
        window: int | None = None,
        vision: bool | None = None,
        temperature: float | None = None,
        max_tokens: int | None = None,
        timeout: float | None = None,
        retries: int = 3,
    ) -> None:
        endpoint = replace(Endpoint.named(provider, base_url, api_key or ""), key_source=key_source)
        self.temperature, self.max_tokens, self.retries = temperature, max_tokens, retries
        self.warnings: list[str] = []  # each is shown once, with the next reply
        self._transport = Transport(
            endpoint, timeout or (900 if is_loopback(endpoint.url) else 300)
        )
        self._opens_unmarked = False  # whether its replies begin with reasoning that has no tag
        self.name = name or endpoint.provider.model or self._the_one_served()
        self._dialect = Dialect(self.name)
        self._abilities = Abilities(self._transport, self.name, Facts(window, vision))

    def __repr__(self) -> str:
        return f"<model {self.name!r} at {self.base_url}>"

    @property
    def client(self) -> "OpenAI":
        """The `openai` client, made at first use."""
        return self._transport.client

    @property
    def base_url(self) -> str:
        return self._transport.endpoint.url

    @property
    def provider(self) -> str:
        return self._transport.endpoint.provider.name

    @property
    def window(self) -> int:
        return self._abilities.window

    @property
    def vision(self) -> bool:
        return "no_images" not in self._dialect.changes and self._abilities.vision

    def list_models(self) -> list[str]:
        """The names that the endpoint offers."""
        try:
            listing = self._transport.fetch("/models")
            entries = listing if isinstance(listing, list) else listing["data"] or []
            return sorted(entry["id"].removeprefix("models/") for entry in entries)
        except Refusal as refusal:
            raise _final(self._transport.endpoint.explain(refusal, "", list)) from None
        except Transient as error:
            raise _final(error) from None
        except (LookupError, TypeError, AttributeError):
            raise ModelError(f"{self.base_url} lists no models. Check PAICLI_BASE_URL.") from None

    def reply(self, request: Request, emit: Emit = lambda event: None) -> Reply:
        if request.temperature is None:
            request = replace(request, temperature=self.temperature)
        if request.max_tokens is None:
            request = replace(request, max_tokens=self.max_tokens)
        self._warn(emit)
        reply = self._ask(request, emit)
        if _is_written_call(reply, request):
            emit(Retrying("The model wrote a tool call as text."))
            nudge = (reply.message, Message("user", USE_TOOLS, note="format"))
            again = self._ask(replace(request, messages=(*request.messages, *nudge)), emit)
            if _is_written_call(again, request):
                raise ModelError(
                    f"{self.name} writes its tool calls as text, which is never run. Switch on the "
                    "server's tool-call parser, choose another model, or try PAICLI_GUIDED=1."
                )
            reply = replace(again, usage=reply.usage + again.usage)
        self._warn(emit)
        return reply

    def _ask(self, request: Request, emit: Emit) -> Reply:
        """Retry a failure that may pass. A change of dialect is no retry: each is made once."""
        failures = stalls = 0
        while True:
            made = frozenset(self._dialect.changes)  # a worker may add to them meanwhile
            body = self._dialect.encode(request, self.vision)
            try:
                return self._try(request, body, emit)
            except Refusal as refusal:
                if change := self._dialect.adapt(refusal, body, made):
                    self.warnings += filter(None, [change.notice])
                    if refusal.is_late:  # some text may have been shown already
                        emit(Retrying("The server refused a part of the request."))
                    continue
                if refusal.is_overflow and refusal.stated_window:
                    self._abilities.state_window(refusal.stated_window)
                error = self._transport.endpoint.explain(refusal, self.name, self._offered)
            except Transient as transient:
                error = transient
            failures, stalls = failures + 1, stalls + isinstance(error, Stalled)
            if not isinstance(error, Transient) or failures > self.retries or stalls > 1:
                raise _final(error) from None
            _wait(error, failures, emit)

    def _try(self, request: Request, body: bytes, emit: Emit) -> Reply:
        assembler = ReplyAssembler(self.name, request, emit, self._opens_unmarked)
        turn = current_turn.get()

        def take(event: Json | None) -> None:
            if turn:  # a worker's thread gets no Interrupt, and long arguments emit nothing
                turn.check_cancelled()
            if event:
                assembler.add(event)

        self._transport.chat(body, take)
        reply = assembler.finish()
        self._opens_unmarked = assembler.text.opens_unmarked
        self.warnings += self._abilities.learn(assembler.fingerprint, request)
        return reply

    def _warn(self, emit: Emit) -> None:
        warnings, self.warnings = self.warnings, []
        for warning in warnings:
            emit(Notice(warning))

    def _offered(self) -> list[str]:
        try:
            return self.list_models()
        except ModelError:
            return []

    def _the_one_served(self) -> str:
        offered = [name for name in self.list_models() if "embed" not in name.lower()]
        if len(offered) != 1:
            raise ModelError(self._transport.endpoint.unknown_model("", offered))
        return offered[0]


def _is_written_call(reply: Reply, request: Request) -> bool:
    if reply.message.calls or reply.cut_off or request.schema:
        return False
    return is_written_call(reply.message.content, [tool.name for tool in request.tools])


def _wait(error: Transient, failures: int, emit: Emit) -> None:
    # The spread keeps workers that were refused together from coming back together.
    backoff = min(FIRST_WAIT * 2 ** (failures - 1), 30) * random.SystemRandom().uniform(1, 1.25)
    wait = backoff if error.wait is None else error.wait
    if wait > MAX_WAIT:
        raise ModelError(f"{error} It asks for a wait of {wait / 60:.0f} minutes. Try again then.")
    emit(Retrying(str(error), wait))
    turn, deadline = current_turn.get(), time.monotonic() + wait
    while (left := deadline - time.monotonic()) > 0:
        time.sleep(min(left, 0.1))
        if turn:
            turn.check_cancelled()


def _final(error: ModelError) -> ModelError:
    return ModelError(f"{error} {error.remedy}") if isinstance(error, Transient) else error
