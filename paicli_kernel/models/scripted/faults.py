"""The ways in which a server's response goes wrong, for `serve(model, faults=...)`."""

import json
import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any, Literal

SSE = "text/event-stream"


@dataclass(frozen=True)
class Response:
    """An HTTP response, in the pieces that it is sent in."""

    pieces: list[bytes]
    status: int = 200
    content_type: str = SSE
    headers: dict[str, str] = field(default_factory=dict)
    ending: Literal["clean", "cut", "stall"] = "clean"


# Given the response that was due, and a source of chance, the one to send instead.
Fault = Callable[[Response, random.Random], Response]


def frame(value: Any) -> bytes:
    """One server-sent event."""
    return b"data: %b\n\n" % json.dumps(value).encode()


def json_response(value: Any, status: int = 200, **headers: str) -> Response:
    named = {name.replace("_", "-"): text for name, text in headers.items()}
    return Response([json.dumps(value).encode()], status, "application/json", named)


def error_response(status: int, message: str, code: str = "", **headers: str) -> Response:
    return json_response({"error": {"message": message, "code": code or None}}, status, **headers)


def _unfinished(due: Response, chance: random.Random) -> list[bytes]:
    """The response up to some byte before its finish reason."""
    body = b"".join(due.pieces)
    return [body[: chance.randrange(max(body.find(b'"finish_reason": "'), 1))]]


def _error_frame(due: Response, chance: random.Random) -> Response:
    whole_frames = _unfinished(due, chance)[0].rpartition(b"\n\n")[0]
    error = frame({"error": {"message": "The upstream server is overloaded.", "code": 502}})
    return Response([whole_frames, b"\n\n", error, b"data: [DONE]\n\n"])


def _odd_chunks(due: Response, chance: random.Random) -> Response:
    body = b"".join(due.pieces).replace(b"\n", chance.choice([b"\n", b"\r\n"]))
    cuts = sorted(chance.sample(range(len(body)), min(len(body), 40)))
    return replace(due, pieces=[body[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True)])


FAULTS: dict[str, Fault] = {
    "cut": lambda due, chance: replace(due, pieces=_unfinished(due, chance), ending="cut"),
    "early_end": lambda due, chance: replace(due, pieces=_unfinished(due, chance)),
    "stall": lambda due, chance: replace(due, pieces=_unfinished(due, chance), ending="stall"),
    "throttle": lambda *_: error_response(429, "Rate limit reached.", Retry_After="0"),
    "server_error": lambda _, chance: error_response(chance.choice([500, 502, 503]), "Oops."),
    "error_frame": _error_frame,
    "html": lambda *_: Response([b"<html><title>Sign in</title></html>"], 200, "text/html"),
    "empty": lambda *_: Response([b"data: [DONE]\n\n"]),
    "odd_chunks": _odd_chunks,
}


def random_faults(seed: int, rate: float = 0.3) -> Iterator[str | None]:
    """An endless, repeatable series in which each request has this chance of a fault."""
    chance = random.Random(seed)
    while True:
        yield chance.choice(list(FAULTS)) if chance.random() < rate else None
