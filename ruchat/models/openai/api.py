"""The way to a /v1 host: only to a private address, and with a key that no message repeats."""

import asyncio
import ipaddress
import json
import os
import re
from collections.abc import Mapping
from typing import TypeVar

import httpx
from pydantic import BaseModel, ValidationError

from ruchat.config.settings import API_KEY, config_dir
from ruchat.core.errors import ServerDownError, UsageError
from ruchat.models.answers import error_text
from ruchat.models.connection import Connection, reason_of

KEY_REFUSED = (401, 403)
KEY_HINT = f"Set {API_KEY} to the server's key."

_PRIVATE = tuple(
    ipaddress.ip_network(network)
    for network in (
        *("127.0.0.0/8", "10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "169.254.0.0/16"),
        "100.64.0.0/10",  # mesh VPNs use it
        *("::1/128", "fc00::/7", "fe80::/10"),
    )
)

Shape = TypeVar("Shape", bound=BaseModel)


def is_private(address: str) -> bool:
    parsed = ipaddress.ip_address(address)
    return any((getattr(parsed, "ipv4_mapped", None) or parsed) in network for network in _PRIVATE)


class Api:
    def __init__(self, host: str, *, allow_public: bool) -> None:
        self._key = os.environ.get(API_KEY, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise UsageError(f"{API_KEY} holds a character that HTTP cannot carry.", KEY_HINT)
        # A proxy is a host that the user did not name, and may be anywhere.
        connection = Connection(host, may_use_proxy=allow_public)
        self.url, self.client, self.is_loopback = connection.url, connection.client, connection.is_loopback
        self.root = self.url.removesuffix("/v1")
        self._is_cleared = allow_public
        self.client.event_hooks["request"].append(lambda request: self.require_private())
        # llama-server drops a connection after a stream without saying so, which would fail the next request.
        self.client.headers["Connection"] = "close"
        if self._key:
            self.client.headers["Authorization"] = f"Bearer {self._key}"

    async def require_private(self) -> None:
        if self._is_cleared:
            return
        try:
            found = await asyncio.get_running_loop().getaddrinfo(self.client.base_url.raw_host, None)
        except OSError as error:
            raise self._unreachable(error.strerror or "its name is unknown") from error
        if public := [address for *_, (address, *_) in found if not is_private(str(address))]:
            raise UsageError(
                f"{self.url} is outside your own network ({public[0]}), and ruchat sends no code there.",
                f"If you trust it, set allow_public_hosts = true in {config_dir() / 'config.toml'}.",
            )
        self._is_cleared = True

    def complaint(self, body: str) -> str:
        """A server may quote the key that it refuses."""
        for spelling in filter(None, {self._key, json.dumps(self._key)[1:-1]}):
            body = re.sub(rf"(?<!\w){re.escape(spelling)}(?!\w)", "***", body)
        return error_text(body)

    async def get(self, url: str, params: Mapping[str, str] = {}, seconds: float = 10) -> httpx.Response:
        """Raises `ServerDownError` where there is no answer, or the key is refused."""
        try:
            response = await self.client.get(url, params=params, timeout=httpx.Timeout(seconds, connect=5))
        except httpx.HTTPError as error:
            raise self._unreachable(reason_of(error)) from error
        if response.status_code in KEY_REFUSED:
            raise self.refusal(response, KEY_HINT)
        return response

    async def extra(self, path: str, shape: type[Shape]) -> Shape | None:
        """What only some servers offer beside /v1. A gateway may forbid such paths."""
        try:
            return shape.model_validate_json((await self.get(f"{self.root}/{path}")).content)
        except (ServerDownError, ValidationError):
            return None

    def refusal(self, response: httpx.Response, remedy: str) -> ServerDownError:
        said = f"{response.status_code} ({self.complaint(response.text)})"
        return ServerDownError(f"The server at {self.url} answered {said}.", remedy)

    def _unreachable(self, reason: str) -> ServerDownError:
        return ServerDownError(
            f"Cannot reach the server at {self.url} ({reason}).", "Start it, or set host to where it runs."
        )
