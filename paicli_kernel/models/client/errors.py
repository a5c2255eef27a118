"""What a server's complaint means, and one short message with the remedy for each kind."""

import json
import re
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any
from urllib.parse import urlsplit

from ...core.messages import clean_text
from ...core.model import ContextOverflowError, ModelError
from ...safety.secrets import MARK, add_secret, redact
from ..providers import CUSTOM, PROVIDERS, Provider, provider_at, tidy_url

OVERFLOW = (
    r"context.length.exceeded|maximum context length|exceeds? (the |its )?(model's )?context"
    r"|prompt is too long|input token count|range of input length|exceeded model token limit"
    r"|available context size|context (window|size|length).{0,20}exceed|input is too long"
    r"|longer than the (maximum model length|model's context)|context length of only"
    r"|greater than the context length|maximum prompt length|max_seq_len|prompt exceeds max"
    r"|token length too long|message size \d+ exceeds"
)
NO_BALANCE = r"insufficient.(balance|credits?|funds)|balance is (too low|insufficient)|余额不足"
WRONG_KEY = (
    r"(invalid|incorrect|valid).{0,12}(api.?key|token\b)|api.?key.{0,12}(invalid|not valid|expired)"
)
NO_TOOLS = (
    r"(not|n't) support (tools|tool.(use|call)|function.call)|that support tool"
    r"|tool.choice requires"
    r"|\b(tools|tool.(use|call\w*)|function.call\w*)\W{1,3}((is|are) )?(not (supported|enabled)"
    r"|unsupported)|tools param requires|(unsupported|unknown|unrecognized)[\w ]{0,30}: '?tools\b"
)
NO_MODEL = (
    r"model.not.(found|exist)|model.{0,100}(not found|not exist|is not available)|模型不存在"
    r"|(unknown|invalid|unsupported|no such|not a valid|not found the) model|^model: "
    r"|^model '[^']+' is not supported"
)


class Transient(ModelError):
    """A failure that may pass. `remedy` is for when it does not."""

    def __init__(self, cause: str, remedy: str = "", wait: float | None = None) -> None:
        super().__init__(cause)
        self.remedy = remedy or "Try again later; `paicli doctor` checks the set-up."
        self.wait = wait


class Refusal(Exception):
    """What a server sent in place of a reply, before anyone has made sense of it."""

    def __init__(self, status: int, body: str, headers: Mapping[str, str] | None = None) -> None:
        self.body, self.headers = body[:20_000], headers or {}
        self.is_late = status == 200  # so some text may have come before it
        self.is_page = self.body.lstrip().startswith("<")
        error = _error_object(self.body)
        self.said = str(error.get("message") or "")
        self.param = str(error.get("param") or "")
        self.codes = [str(error[key]) for key in ("code", "type", "status") if error.get(key)]
        # An error inside an HTTP 200 may carry the status that it should have had.
        inner = (int(code) for code in self.codes if re.fullmatch(r"[45]\d\d", code))
        self.status = next(inner, status) if status == 200 else status

    def mentions(self, pattern: str) -> bool:
        text = " ".join([self.said, self.param, *self.codes])
        return bool(re.search(pattern, text, re.IGNORECASE))

    @property
    def is_overflow(self) -> bool:
        says_so = self.mentions(OVERFLOW) or "1261" in self.codes
        return self.status == 413 or (says_so and self.status != 429)

    @property
    def stated_window(self) -> int | None:
        """The window that an overflow message gives away."""
        wordings = r"context length (?:is|of only) |token limit ?: |tokens > |context size \("
        number = re.search(rf"(?:{wordings})(\d{{4,8}})\b", self.said)
        return int(number[1]) if number else None

    @property
    def wait(self) -> float | None:
        """How many seconds the server asks us to wait."""
        from email.utils import parsedate_to_datetime

        in_body = re.search(r'"retryDelay": ?"([\d.]+)s"', self.body)  # Gemini
        text = self.headers.get("retry-after") or (in_body[1] if in_body else "")
        if re.fullmatch(r"\d+(\.\d+)?", milliseconds := self.headers.get("retry-after-ms", "")):
            return float(milliseconds) / 1000
        if re.fullmatch(r"\d+(\.\d+)?", text):
            return float(text)
        try:
            return max(parsedate_to_datetime(text).timestamp() - time.time(), 0)
        except (ValueError, OverflowError):
            return None


def _error_object(body: str) -> dict[str, Any]:
    """The error in any of the shapes that servers give it."""
    try:
        value = json.loads(body)
    except (ValueError, RecursionError):
        title = re.search(r"<title>([^<]*)", body, re.IGNORECASE)
        return {"message": title[1] if title else "" if "<" in body[:20] else body}
    for _ in range(3):
        value = value[0] if isinstance(value, list) and value else value
        if isinstance(value, dict) and isinstance(value.get("error"), dict | list):
            value = value["error"]
    if not isinstance(value, dict):
        return {"message": value}
    said = next(filter(None, map(value.get, ("message", "error", "detail", "msg"))), "")
    if isinstance(said, list):  # a validator's findings, less the input that it echoes
        said = "; ".join(f"{e.get('loc')} {e.get('msg')}" for e in said if isinstance(e, dict))
    if isinstance(value.get("metadata"), dict):  # OpenRouter passes on its upstream's words
        said = f"{said} {value['metadata'].get('raw', '')}"
    return value | {"message": said}


@dataclass(frozen=True)
class Endpoint:
    """Where requests go, and how to speak of it."""

    provider: Provider
    url: str
    key: str = field(default="", repr=False)
    key_source: str = ""

    @classmethod
    def named(cls, provider: str, url: str, key: str) -> "Endpoint":
        row = PROVIDERS.get(provider)
        if not row and (provider not in ("", CUSTOM.name) or not url):
            raise ValueError(f"Pass base_url=, or provider= as one of {', '.join(PROVIDERS)}.")
        try:
            url = row.base_url if row and not url else tidy_url(url)
        except ValueError as error:
            raise ValueError(f"base_url {error}") from None
        add_secret(key)
        return cls(row or provider_at(url), url, key.strip())

    @property
    def host(self) -> str:
        return urlsplit(self.url).netloc

    def quote(self, text: str) -> str:
        """A server's words: short, on one line, and without the key, even in part."""
        text = redact(text.replace(self.key, MARK) if len(self.key) > 4 else text)
        text = re.sub(r"\S{0,40}\*{3,}\S*", MARK, " ".join(text[:1000].split()))
        text = "".join(filter(str.isprintable, clean_text(text)))
        return text if len(text) <= 300 else text[:299] + "…"

    def explain(self, refusal: Refusal, model: str, offered: Callable[[], list[str]]) -> ModelError:
        status, said = refusal.status, self.quote(refusal.said)
        because = f" It said: {said.rstrip('.')}." if said else ""
        if refusal.is_overflow:
            return ContextOverflowError(
                f"The request is too large for {model}.{because} Send less, start a new "
                "conversation, or set PAICLI_CONTEXT_WINDOW to the model's real window."
            )
        if self._is_unpaid(refusal):
            return ModelError(
                f"The account at {self.host} has no balance or quota left. "
                "Top it up there, or use another provider."
            )
        if status == 401 or (status < 429 and refusal.mentions(WRONG_KEY + "|authentication")):
            return ModelError(self._wrong_key())
        if status == 429:
            remedy = "Wait a little and try again, or raise the account's rate limit."
            return Transient(f"{self.host} is throttling requests.", remedy, refusal.wait)
        if refusal.mentions(NO_TOOLS):
            return ModelError(
                f"{model} cannot call tools on this server.{because} "
                "Choose another PAICLI_MODEL, or try PAICLI_GUIDED=1."
            )
        if status < 500 and (refusal.mentions(NO_MODEL) or "1211" in refusal.codes):
            return ModelError(self.unknown_model(model, offered()))
        return self._explain_status(refusal, because)

    def _explain_status(self, refusal: Refusal, because: str) -> ModelError:
        status = refusal.status
        if status in (404, 405) or refusal.mentions("unexpected endpoint"):
            return ModelError(f"There is no chat API at {self.url}. {self._url_remedy()}")
        if 300 <= status < 400:
            target = self.quote(refusal.headers.get("location", "").partition("?")[0])
            return ModelError(
                f"{self.url} redirects to {target}, and the key is not sent after it. "
                "If you trust that address, put it in PAICLI_BASE_URL."
            )
        if status == 407:
            return ModelError("The proxy wants a login. Put it in HTTPS_PROXY, or unset that.")
        if status == 403:
            return ModelError(
                f"{self.host} denied access.{because} Check that the key may use this model, "
                "and that the provider serves your region."
            )
        if status == 200 and refusal.is_page:
            remedy = f"{self._url_remedy()} A proxy or a sign-in page may also be in the way."
            return Transient(f"{self.url} sent a web page, not a reply.", remedy)
        if status == 200:
            return Transient(f"{self.host} sent something other than a reply.{because}")
        if status >= 500 or status in (408, 409):
            return Transient(f"{self.host} failed with HTTP {status}.{because}", wait=refusal.wait)
        return ModelError(
            f"{self.host} refused the request with HTTP {status}.{because} "
            "`paicli doctor` checks the set-up."
        )

    def unknown_model(self, model: str, offered: list[str]) -> str:
        nearest = get_close_matches(model, offered, n=8, cutoff=0) if model else offered[:8]
        more = f" and {len(offered) - len(nearest)} more" if len(offered) > len(nearest) else ""
        offer = f" It offers {self.quote(', '.join(nearest))}{more}." if offered else ""
        cause = f"{self.host} has no model {model!r}." if model else f"Which model at {self.host}?"
        fetch = (
            f", or run `ollama pull {model}`" if self.provider.name == "ollama" and model else ""
        )
        return f"{cause}{offer} Set PAICLI_MODEL to one that it serves{fetch}."

    def _is_unpaid(self, refusal: Refusal) -> bool:
        has_code = any(code in self.provider.no_balance for code in refusal.codes)
        return refusal.status == 402 or has_code or refusal.mentions(NO_BALANCE)

    def _wrong_key(self) -> str:
        if not self.key:
            return f"{self.host} wants a key. Set PAICLI_API_KEY where PAICLI_BASE_URL is set."
        source = f" ({self.key_source})" if self.key_source else ""
        return (
            f"{self.host} refused the key{source}. "
            "Check that it is whole, still valid, and from this provider and region."
        )

    def _url_remedy(self) -> str:
        if re.search(r"/v\d", urlsplit(self.url).path):
            return "Check PAICLI_BASE_URL against the provider's documentation."
        return f"Most base URLs end in /v1: try PAICLI_BASE_URL={self.url}/v1."
