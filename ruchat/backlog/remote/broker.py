"""One queue: its messages, streams and object store. Delivery, deadlines and duplicates are JetStream's."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import nats
from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.js import JetStreamContext, api, errors
from nats.js.object_store import ObjectStore
from pydantic import Field, field_validator

from ruchat.config.settings import NatsSettings, Settings
from ruchat.core.data import Frozen
from ruchat.core.errors import UsageError
from ruchat.core.team import Limits

# All that a dispatcher may decide. Hosts, plugins and the sandbox stay the worker's own.
SHARED_SETTINGS = frozenset(
    {
        *Limits.model_fields,
        "patch",
        "check",
        "checks",
        "no_check",
        "check_examples",
        "check_timeout",
        "setup",
        "commands",
        "link",
    }
)
ObjectId = Annotated[str, Field(pattern=r"^[0-9a-f]{40,64}$")]
Name = Annotated[str, Field(pattern=r"^[\w-]{1,80}$")]

Value = TypeVar("Value")

KEPT_SECONDS = 7 * 24 * 3600
CALL_SECONDS = 5
SLOWEST_BYTES_A_SECOND = 250_000
_PASSING = (
    TimeoutError,
    nats.errors.NoRespondersError,
    nats.errors.ConnectionReconnectingError,
    nats.errors.OutboundBufferLimitError,
    errors.NoStreamResponseError,
    errors.ServiceUnavailableError,
)


class Ticket(Frozen):
    version: Literal[1] = 1
    board: Name
    task: int
    claim: int

    @property
    def key(self) -> str:
        return f"{self.board}-{self.task}-{self.claim}"


class Job(Frozen):
    ticket: Ticket
    slug: Annotated[str, Field(pattern=r"^\w[\w.-]*$")]
    goal: str
    files: tuple[str, ...]
    tests: tuple[str, ...]
    team: dict[str, Any]
    settings: dict[str, Any]
    head: ObjectId
    tree: ObjectId  # also names its bundle

    @field_validator("settings")
    @classmethod
    def _are_shared(cls, settings: dict[str, Any]) -> dict[str, Any]:
        if foreign := settings.keys() - SHARED_SETTINGS:
            raise ValueError(f"a dispatcher cannot set {min(foreign)!r}")
        Settings.model_validate(settings)
        return settings


class Notice(Frozen):
    """That a job has started, or how it ended."""

    ticket: Ticket
    worker: Annotated[str, Field(max_length=200)]
    has_ended: bool = True
    journal: Name | None = None  # in the object store, like the bundle
    bundle: Name | None = None
    problem: str | None = None  # why there is no journal


class TransferError(UsageError):
    """One job cannot travel. The others can."""


@dataclass
class Broker:
    client: Client
    settings: NatsSettings
    queue: str
    url: str  # without credentials
    on_notice: Callable[[str], None]

    def __post_init__(self) -> None:
        self._js: JetStreamContext = self.client.jetstream(timeout=CALL_SECONDS)
        self._jobs, self._notices = (f"ruchat-{self.queue}-{name}" for name in ("jobs", "notices"))
        self._store: ObjectStore
        self._consumers: list[tuple[str, api.ConsumerConfig]] = []
        self._reconnects = 0
        self.has_lost_all = False  # the server came back with an empty store

    async def declare(self) -> None:
        queue: dict[str, Any] = {"retention": api.RetentionPolicy.WORK_QUEUE, "max_age": KEPT_SECONDS}
        # A task's new claim takes the place of its old job.
        await self._js.add_stream(
            name=self._jobs, subjects=[f"{self._jobs}.>"], max_msgs_per_subject=1, **queue
        )
        await self._js.add_stream(name=self._notices, subjects=[f"{self._notices}.>"], **queue)
        self._store = await self._js.create_object_store(f"ruchat-{self.queue}", ttl=KEPT_SECONDS)

    async def jobs(self) -> JetStreamContext.PullSubscription:
        return await self._subscribe(self._jobs, ">", "workers")

    async def notices(self, board: str) -> JetStreamContext.PullSubscription:
        return await self._subscribe(self._notices, board, board)

    async def offer(self, job: Job) -> None:
        ticket = job.ticket
        await self._publish(f"{self._jobs}.{ticket.board}.{ticket.task}", job.model_dump_json(), ticket.key)

    async def withdraw(self, board: str) -> None:
        with suppress(nats.errors.Error, TimeoutError):  # their results would be ignored anyway
            await self._js.purge_stream(self._jobs, subject=f"{self._jobs}.{board}.*")

    async def notify(self, notice: Notice) -> None:
        id = f"{notice.ticket.key}-{notice.worker}-{notice.has_ended}"
        await self._publish(f"{self._notices}.{notice.ticket.board}", notice.model_dump_json(), id)

    async def next(self, subscription: JetStreamContext.PullSubscription, seconds: float) -> Msg | None:
        try:
            await self._recover()
            return (await subscription.fetch(1, timeout=seconds))[0]
        except (nats.errors.Error, TimeoutError) as error:
            self._require_open()
            await asyncio.sleep(
                0 if isinstance(error, TimeoutError) and self.client.is_connected else seconds
            )
            return None

    async def has(self, name: str) -> bool:
        try:
            return bool(await self._persist(lambda: self._store.get_info(name)))
        except errors.NotFoundError:
            return False

    async def put(self, name: str, file: Path) -> None:
        async def send() -> None:
            with file.open("rb") as stream:
                await self._store.put(name, stream)

        await self._persist(send, self._allowed(name, file.stat().st_size))

    async def get(self, name: str, file: Path) -> None:
        async def receive() -> None:
            with file.open("wb") as stream:
                await self._store.get(name, stream)

        try:
            size = (await self._persist(lambda: self._store.get_info(name))).size or 0
            await self._persist(receive, self._allowed(name, size))
        except (errors.NotFoundError, errors.DigestMismatchError) as error:
            raise TransferError(f"The object {name} is missing or damaged on the NATS server.") from error

    async def delete(self, name: str) -> None:
        with suppress(nats.errors.Error, TimeoutError):  # it expires in any case
            await self._store.delete(name)

    def _allowed(self, name: str, size: int) -> int:
        if size > (limit := self.settings.max_bundle_mb) * 10**6:
            raise TransferError(
                f"{name} has {size / 10**6:.1f} MB, over the limit of {limit:g} MB.",
                "Raise nats.max_bundle_mb on both sides.",
            )
        return size

    async def _subscribe(self, stream: str, subject: str, name: str) -> JetStreamContext.PullSubscription:
        config = api.ConsumerConfig(
            durable_name=name, filter_subject=f"{stream}.{subject}", ack_wait=self.settings.ack_seconds
        )
        self._consumers.append((stream, config))
        return await self._persist(
            lambda: self._js.pull_subscribe(f"{stream}.{subject}", name, stream, config)
        )

    async def _publish(self, subject: str, text: str, id: str) -> None:
        try:
            await self._persist(lambda: self._js.publish(subject, text.encode(), headers={"Nats-Msg-Id": id}))
        except nats.errors.MaxPayloadError as error:
            raise TransferError("The job is larger than the NATS server's max_payload.") from error

    async def _persist(self, call: Callable[[], Awaitable[Value]], size: int = 0) -> Value:
        """Outlasts a restart of the server. Every call here may safely be made twice."""
        while True:
            try:
                await self._recover()
                return await asyncio.wait_for(call(), 2 * CALL_SECONDS + size / SLOWEST_BYTES_A_SECOND)
            except _PASSING as error:
                if "resources" in str(error) or "exceeded" in str(error):
                    raise UsageError(
                        f"The NATS server at {self.url} is full: {error}.",
                        "Free its disk, or raise its JetStream limits.",
                    ) from error
                self._require_open()
                await asyncio.sleep(0.5)

    async def _recover(self) -> None:
        if (reconnects := self.client.stats["reconnects"]) == self._reconnects:
            return
        await self.declare()
        for stream, config in self._consumers:
            try:
                await self._js.consumer_info(stream, config.durable_name or "")
            except errors.NotFoundError:
                await self._js.add_consumer(stream, config)
                self.has_lost_all = True
        self._reconnects = reconnects
        self.on_notice(f"The NATS server at {self.url} is back.")

    def _require_open(self) -> None:
        if self.client.is_closed:
            raise UsageError(f"The NATS server at {self.url} has closed the connection.", "Read its log.")
