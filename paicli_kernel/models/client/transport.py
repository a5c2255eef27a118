"""HTTP, through the `openai` client: proxies, time limits, and what a failed connection means."""

import json
import os
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from ...core.background import in_thread
from ...core.model import ModelError
from ..providers import is_loopback
from ..wire import Json
from .errors import Endpoint, Refusal, Transient
from .stream import DONE, read_events

if TYPE_CHECKING:
    from openai import OpenAI

CONNECT_SECONDS = 10.0


class Stalled(Transient):
    """Nothing came for the whole of the time limit."""


class Transport:
    def __init__(self, endpoint: Endpoint, timeout: float) -> None:
        self.endpoint, self.timeout = endpoint, timeout
        self._ends_at_once = False  # some servers hold a response open after its last event

    @cached_property
    def client(self) -> "OpenAI":
        import openai

        url = self.endpoint.url
        try:
            http = openai.DefaultHttpxClient(follow_redirects=False, **_connection_options(url))
        except (ImportError, ValueError, OSError, _httpx().InvalidURL) as error:
            raise ModelError(self._unusable(error)) from None
        client = openai.OpenAI(
            base_url=url,
            api_key=self.endpoint.key or "none",  # given none, it would send OPENAI_API_KEY
            max_retries=0,  # `ChatModel` retries, where the user can see it
            timeout=openai.Timeout(self.timeout, connect=CONNECT_SECONDS),
            http_client=http,
        )
        if urlsplit(url).hostname != "api.openai.com":  # the OPENAI_ variables are for OpenAI alone
            client.organization = client.project = None
            client._custom_headers = {}
        # The headers that describe this machine serve no request, and each is checked many times.
        vars(client)["platform_headers"] = dict
        return client

    def chat(self, body: bytes, on_event: Callable[[Json | None], None]) -> None:
        """Post a request that is already encoded, and pass on each event of the response."""
        post: Any = self.client.post
        # Early versions of openai 2 take bytes as `body`, which later ones deprecate.
        payload = {"content" if "content" in post.__code__.co_varnames else "body": body}
        with self._explained():
            response = post(
                f"{self.endpoint.url}/chat/completions",
                cast_to=_httpx().Response,
                stream=True,
                **payload,
            )
            chunks, heard = response.iter_bytes(), time.monotonic()
            try:
                for event in read_events(chunks):
                    if event is None and time.monotonic() - heard > self.timeout:
                        raise self._stalled()  # keep-alives alone are no progress
                    on_event(event)
                    heard = heard if event is None else time.monotonic()
                    if event is DONE:
                        break
            except BaseException:
                response.close()
                raise
        if self._ends_at_once:
            self._release(response, chunks)
        else:
            in_thread(lambda: self._release(response, chunks))

    def _release(self, response: Any, chunks: Iterator[bytes]) -> None:
        """Read to the end, so that the connection can serve again."""
        started = time.monotonic()
        with closing(response), suppress(Exception):
            next(chunks, None)
        self._ends_at_once = time.monotonic() - started < 0.1

    def fetch(self, url: str, body: Json | None = None, timeout: float = 15.0) -> Any:
        """The JSON at `url`, by GET, or by POST where there is a body."""
        options: Any = {"cast_to": _httpx().Response, "options": {"timeout": timeout}}
        with self._explained():
            if body is None:
                response = self.client.get(url, **options)
            else:
                response = self.client.post(url, body=body, **options)
        try:
            return json.loads(response.content)
        except ValueError:
            raise Refusal(200, response.text) from None

    @contextmanager
    def _explained(self) -> Iterator[None]:
        import openai

        try:
            yield
        except openai.APIStatusError as error:
            response = error.response
            body = response.text if response.is_stream_consumed else ""
            raise Refusal(response.status_code, body, response.headers) from None
        except openai.APIConnectionError as error:
            raise self._diagnose(error.__cause__ or error) from None
        except _httpx().HTTPError as error:
            raise self._diagnose(error) from None

    def _diagnose(self, error: BaseException) -> ModelError:
        httpx, host, said = _httpx(), self.endpoint.host, self.endpoint.quote(str(error))
        if isinstance(error, httpx.ReadTimeout | httpx.WriteTimeout):
            return self._stalled()
        if isinstance(error, httpx.LocalProtocolError | UnicodeError):  # its text quotes the key
            return ModelError("The key holds a character that cannot be sent. Paste it again.")
        if not isinstance(error, httpx.ConnectError | httpx.ConnectTimeout | httpx.ProxyError):
            return Transient(f"The connection to {host} broke.")
        if "certificate" in said.lower():
            return ModelError(
                f"The certificate of {host} is not trusted. If a company proxy inspects your "
                "traffic, set SSL_CERT_FILE to its certificate."
            )
        if "SSL" in said and "EOF" not in said:
            return ModelError(f"{host} does not speak HTTPS. Try http:// in PAICLI_BASE_URL.")
        if is_loopback(self.endpoint.url):
            start = self.endpoint.provider.start or "Start the server, or check PAICLI_BASE_URL."
            return ModelError(f"Nothing is listening at {self.endpoint.url}. {start}")
        if proxy := _proxy_variable(self.endpoint.url):
            remedy = f"Start the proxy, correct or unset {proxy}, or add the host to NO_PROXY."
            return Transient(f"{host} cannot be reached through the proxy in {proxy}.", remedy)
        remedy = "Check the network and PAICLI_BASE_URL. If you need a proxy, set HTTPS_PROXY."
        return Transient(f"{host} cannot be reached ({said or 'no answer'}).", remedy)

    def _stalled(self) -> Stalled:
        return Stalled(f"{self.endpoint.host} sent nothing for {self.timeout:g} s.")

    def _unusable(self, error: Exception) -> str:
        if isinstance(error, OSError):
            return "SSL_CERT_FILE or SSL_CERT_DIR names no certificates. Correct or unset it."
        if isinstance(error, ImportError):
            remedy = "Run `pip install socksio`, or use the proxy's http:// port"
        else:
            remedy = "Write it as http://host:port or socks5://host:port"
        return f"The proxy in {_proxy_variable(self.endpoint.url)} cannot be used. {remedy}."


def _httpx() -> Any:
    """The HTTP library that this version of `openai` is built on."""
    import openai

    return import_module(openai.DefaultHttpxClient.__mro__[1].__module__.partition(".")[0])


def _connection_options(url: str) -> dict[str, Any]:
    import ssl

    # Plain HTTP needs no certificates, which are slow to load. This context trusts nobody.
    verify = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if url.startswith("http:") else True
    # With a transport of our own the client reads no proxy variable, so one that does not
    # apply to this URL cannot break it.
    return {"transport": _httpx().HTTPTransport(verify=verify, proxy=_proxy(url)[1] or None)}


def _proxy(url: str) -> tuple[str, str]:
    """The kind and the address of the proxy for `url`. This machine is never behind one."""
    from urllib.request import getproxies, proxy_bypass

    parts = urlsplit(url)
    if is_loopback(url) or proxy_bypass(parts.netloc):
        return "", ""
    proxies = getproxies()
    kind = next((kind for kind in (parts.scheme, "all") if proxies.get(kind)), "")
    address = proxies.get(kind, "")
    if address and "://" not in address:
        address = f"http://{address}"
    return kind, address.replace("socks://", "socks5://")  # as GNOME writes it


def _proxy_variable(url: str) -> str:
    if not (kind := _proxy(url)[0]):
        return ""
    names = (name for name in (f"{kind}_proxy", f"{kind.upper()}_PROXY") if os.environ.get(name))
    return next(names, "the system's settings")
