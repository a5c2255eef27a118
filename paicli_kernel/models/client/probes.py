"""Asking a server what a model can really do. Each kind of server has its own way."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ...core.model import ModelError
from .errors import Refusal
from .transport import Transport

SECONDS = 5.0


@dataclass(frozen=True)
class Facts:
    """What a server said. None stands for what it did not."""

    window: int | None = None
    vision: bool | None = None


Fetch = Callable[..., Any]


def probe(kind: str, transport: Transport, model: str) -> Facts:
    """Never fails: a server that will not say is no worse than one that was not asked."""
    root = transport.endpoint.url.removesuffix("/v1")

    def fetch(path: str, body: Any = None) -> Any:
        return transport.fetch(root + path, body, SECONDS)

    try:
        facts = PROBES[kind](fetch, model)
        return Facts(int(facts.window) if facts.window else None, facts.vision)
    except (ModelError, Refusal, LookupError, TypeError, ValueError, AttributeError):
        return Facts()


def _ollama(fetch: Fetch, model: str) -> Facts:
    """The window is the one that the model was loaded with, seldom the one it was trained for."""
    about = fetch("/api/show", {"model": model})
    running = fetch("/api/ps")["models"] or ()
    loaded = [m.get("context_length") for m in running if m["name"] in (model, f"{model}:latest")]
    chosen = re.findall(r"^num_ctx +(\d+)", about.get("parameters", ""), re.MULTILINE)
    info = about.get("model_info") or {}
    trained = [value for key, value in info.items() if key.endswith(".context_length")]
    window = min([int(chosen[0]), *trained]) if chosen else next(iter(loaded), None)
    return Facts(window, "vision" in about.get("capabilities", ()))


def _lmstudio(fetch: Fetch, model: str) -> Facts:
    entry = {entry["id"]: entry for entry in fetch("/api/v0/models")["data"]}[model]
    return Facts(entry.get("loaded_context_length"), entry.get("type") == "vlm")


def _llamacpp(fetch: Fetch, model: str) -> Facts:
    about = fetch("/props")
    vision = about.get("modalities", {}).get("vision")
    return Facts(about["default_generation_settings"]["n_ctx"], vision)


def _listing(fetch: Fetch, model: str) -> Facts:
    """OpenRouter and vLLM put it in their list of models."""
    entry = {entry["id"]: entry for entry in fetch("/v1/models")["data"]}[model]
    inputs = (entry.get("architecture") or {}).get("input_modalities")
    window = entry.get("context_length") or entry.get("max_model_len")
    return Facts(window, "image" in inputs if inputs else None)


PROBES = {"ollama": _ollama, "lmstudio": _lmstudio, "llamacpp": _llamacpp, "listing": _listing}
