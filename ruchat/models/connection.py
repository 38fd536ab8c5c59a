"""The one pooled HTTP connection to a model server."""

import base64
import ipaddress
import re
import ssl
from collections.abc import AsyncIterator
from contextlib import suppress
from urllib.parse import unquote

import httpx

from ruchat.core.errors import BackendError, UsageError
from ruchat.core.text import regex

MAX_LINE_MB = 8

_DEFAULT_PORTS = {"": 11434, "http": 80, "https": 443}
_HOST_AND_PORT = regex(r"(?P<host>\[[^\]]*\]|[\w.-]*)(?::(?P<port>[0-9]{0,5}))?")
_Address = ipaddress.IPv4Address | ipaddress.IPv6Address


def parse_host(text: str) -> str:
    """The base URL that `OLLAMA_HOST=text` means. It holds no credentials, so it is safe to show."""
    scheme, _, rest = _split(text)
    authority, _, path = rest.partition("/")
    parts = _HOST_AND_PORT.fullmatch(f"[{authority}]" if ":" in authority and _ip(authority) else authority)
    port = int(parts["port"] or _DEFAULT_PORTS[scheme]) if parts and scheme in _DEFAULT_PORTS else 0
    if parts and 0 < port < 65536:
        url = f"{scheme or 'http'}://{_connectable(parts['host'])}:{port}/{path}".rstrip("/")
        with suppress(httpx.InvalidURL):
            httpx.URL(url)
            return url
    remedy = "Write OLLAMA_HOST as HOST, HOST:PORT or http(s)://HOST:PORT, with /v1 for another server."
    raise UsageError(f"The server's address {rest!r} cannot be read.", remedy)


def speaks_openai(host: str) -> bool:
    return httpx.URL(parse_host(host)).path.endswith("/v1")


def reason_of(error: httpx.HTTPError) -> str:
    return str(error) or type(error).__name__


class Connection:
    """`host` is the setting as the user wrote it. Every client of the server shares `transport`."""

    def __init__(self, host: str, *, may_use_proxy: bool = True) -> None:
        self.url = parse_host(host)
        base = httpx.URL(self.url)
        self.is_loopback = _is_loopback(base.host)
        proxy = _proxy_for(base) if may_use_proxy and not self.is_loopback else None
        self.transport: httpx.AsyncHTTPTransport = _Transport(base, _split(host)[1], proxy)
        self.client = httpx.AsyncClient(
            base_url=base, transport=self.transport, trust_env=False, timeout=httpx.Timeout(60, connect=5)
        )

    async def aclose(self) -> None:
        await self.client.aclose()


class OverlongLineError(BackendError):
    pass


async def lines_of(response: httpx.Response) -> AsyncIterator[bytes]:
    """Unlike `aiter_lines`, this does not end a line at U+0085 or U+2028 inside a JSON string."""
    rest = bytearray()
    async for data in response.aiter_bytes():
        rest += data
        if b"\n" in data:
            *lines, rest = rest.split(b"\n")
            for line in filter(bytearray.strip, lines):
                yield bytes(line)
        if len(rest) > MAX_LINE_MB << 20:
            raise OverlongLineError(f"The server sent a line of over {MAX_LINE_MB} MB.", "Read its log.")
    if rest.strip():
        yield bytes(rest)


class _Transport(httpx.AsyncHTTPTransport):
    """Signs requests itself, so that no URL, and hence no message or log, holds the credentials."""

    def __init__(self, base: httpx.URL, credentials: str, proxy: str | None) -> None:
        # Loading the certificate store is slow. Plain HTTP gets an empty one, which trusts nobody.
        verify = base.scheme == "https" or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        try:
            super().__init__(verify=verify, proxy=proxy)
        except (ImportError, ValueError, httpx.InvalidURL):
            raise UsageError(
                f"The proxy in {base.scheme.upper()}_PROXY cannot be used to reach {base.host}.",
                f"Name an http:// proxy there, or add {base.host} to NO_PROXY.",
            ) from None
        user, _, password = credentials.partition(":")
        self._origin = (base.scheme, base.netloc)
        self._basic = credentials and base64.b64encode(unquote(f"{user}:{password}").encode()).decode()

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        if self._basic and (request.url.scheme, request.url.netloc) == self._origin:
            request.headers["Authorization"] = f"Basic {self._basic}"
        return await super().handle_async_request(request)


def _split(text: str) -> tuple[str, str, str]:
    """The scheme, the credentials and the rest."""
    text = text.strip().strip("\"'").strip()
    scheme, rest = text.split("://", 1) if re.match(r"\w+://", text) else ("", text)
    credentials, _, rest = rest.rpartition("@")
    return scheme.lower(), credentials, rest


def _ip(host: str) -> _Address | None:
    try:
        return ipaddress.ip_address(host.strip("[]"))
    except ValueError:
        return None


def _connectable(host: str) -> str:
    """An address that means "listen everywhere" is reached through loopback."""
    address = _ip(host)
    if address is not None and address.is_unspecified:
        return "127.0.0.1" if address.version == 4 else "[::1]"
    return host or "127.0.0.1"


def _is_loopback(host: str) -> bool:
    address = _ip(host)
    if address is None:
        return host.rstrip(".").rpartition(".")[2] == "localhost"
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def _proxy_for(url: httpx.URL) -> str | None:
    """The environment's proxy for this scheme. Like Ollama, this ignores ALL_PROXY."""
    from urllib.request import getproxies, proxy_bypass

    proxy = getproxies().get(url.scheme)
    if not proxy or proxy_bypass(url.netloc.decode()):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"
