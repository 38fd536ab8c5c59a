"""Reaching a NATS server, with its credentials and TLS, as a worker of this repository's board."""

import asyncio
import signal
import ssl
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote, urlsplit

import nats
from nats.aio.client import Client

from ruchat.backlog.board import Board
from ruchat.backlog.remote.broker import CALL_SECONDS, Broker
from ruchat.backlog.work_loop import WorkLoop
from ruchat.backlog.workers import WorkOptions, enrolled
from ruchat.config.settings import NatsSettings, config_dir
from ruchat.core.errors import UsageError
from ruchat.git.bundles import first_commit

if TYPE_CHECKING:
    from ruchat.backlog.remote.broker import Broker


@asynccontextmanager
async def connect(
    url: str, settings: NatsSettings, queue: str, on_notice: Callable[[str], None]
) -> AsyncIterator[Broker]:
    address, options = _options(url, settings)

    async def ignore(error: Exception) -> None:
        """The default would log it, and it may quote a password."""

    async def lost() -> None:
        if not client.is_closed:
            on_notice(f"The NATS server at {address} is away; waiting for it.")

    client = Client()
    try:
        # Endless reconnecting would also make the first attempt endless, so that one is made apart.
        await (
            await nats.connect(
                address,
                allow_reconnect=False,
                max_reconnect_attempts=1,
                reconnect_time_wait=0,
                error_cb=ignore,
                **options,
            )
        ).close()
        await client.connect(
            address,
            max_reconnect_attempts=-1,
            reconnect_time_wait=1,
            error_cb=ignore,
            disconnected_cb=lost,
            **options,
        )
        await (broker := Broker(client, settings, queue, address, on_notice)).declare()
    except (nats.errors.Error, OSError) as error:
        await _close(client)
        raise UsageError(
            f"Cannot use NATS at {address}: {str(error) or type(error).__name__}.",
            "Check that it runs with -js, and your [nats] credentials and certificates.",
        ) from None
    try:
        yield broker
    except nats.errors.Error as error:
        raise UsageError(f"NATS at {address} failed: {error}.", "Read the server's log.") from None
    finally:
        await _close(client)


async def _close(client: Client) -> None:
    with suppress(nats.errors.Error, OSError):
        await asyncio.wait_for(client.close(), CALL_SECONDS)


def _options(url: str, settings: NatsSettings) -> tuple[str, dict[str, Any]]:
    """The address, without credentials so that it can be shown, and all else that the client needs."""
    scheme, _, rest = url.strip().rpartition("://")
    login, _, place = rest.rpartition("@")
    try:
        parts = urlsplit(f"//{place}")
        address = f"{scheme.lower() or 'nats'}://{place.rstrip('/')}{'' if parts.port else ':4222'}"
        if not (parts.hostname and address.startswith(("nats://", "tls://"))):
            raise ValueError
    except ValueError:
        raise UsageError(
            "The NATS address cannot be read.", "Write nats://HOST:PORT or tls://HOST:PORT."
        ) from None
    user, has_password, password = map(unquote, login.partition(":"))
    options: dict[str, Any] = {
        "user": (user if has_password else settings.user) or None,
        "password": password or settings.password or None,
        "token": (user if user and not has_password else settings.token) or None,
        "user_credentials": _existing(settings.credentials),
    }
    if address.startswith("tls://") or settings.tls_ca or settings.tls_cert:
        try:
            options["tls"] = context = ssl.create_default_context(cafile=_existing(settings.tls_ca))
            if certificate := _existing(settings.tls_cert):
                context.load_cert_chain(certificate, _existing(settings.tls_key))
        except ssl.SSLError as error:
            raise UsageError(
                f"A certificate in [nats] cannot be read: {error}.", "Give it as PEM."
            ) from error
        address = address.replace("nats://", "tls://")
    return address, options


def _existing(name: str) -> str | None:
    path = config_dir() / Path(name).expanduser()
    if name and not path.is_file():
        raise UsageError(f"{path}, which [nats] names, does not exist.", "Correct the path.")
    return str(path) if name else None


def require_nats() -> None:
    if find_spec("nats") is None:
        raise UsageError("Remote workers need nats-py.", "Install ruchat's `nats` extra.")


@asynccontextmanager
async def endpoint(
    board: Board, options: WorkOptions, url: str, on_notice: Callable[[str], None]
) -> AsyncIterator[tuple[WorkLoop, "Broker"]]:

    if board.repository.git.resolve("HEAD") is None:
        raise UsageError("This repository has no commit yet.", "Commit, or clone the dispatcher's.")
    if task := asyncio.current_task():
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
    queue = board.settings.nats.queue or first_commit(board.repository)[:12]
    async with connect(url, board.settings.nats, queue, on_notice) as broker:
        on_notice(f"Connected to {broker.url}, queue {queue}.")
        with enrolled(board) as (id, _):
            try:
                yield WorkLoop(board, id, options.at(board.branch)), broker
            finally:
                board.workers.dismiss(id, "Its dispatcher has ended.")
