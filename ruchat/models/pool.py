"""Several servers as one. Locks count a host's requests, so all of a user's processes share its limit."""

import asyncio
import fcntl
import hashlib
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from time import monotonic
from typing import IO, TypeVar

from ruchat.core.chat import ChatRequest, Listener, ModelFacts, Reply
from ruchat.core.errors import BackendError, RuchatError, ServerDownError, StorageError, UsageError
from ruchat.core.team import role_family
from ruchat.models.client import ModelClient, RetryPolicy
from ruchat.models.server import MissingModelError, ModelServer, may_be_same

POLL_SECONDS = 0.02
STRAGGLER_SECONDS = 2

RETRIES = RetryPolicy()

Value = TypeVar("Value")


def take_slot(cache_dir: Path, url: str, number: int) -> IO[bytes] | None:
    """Closing the file frees the slot, and so does the end of the process."""
    folder = cache_dir / "hosts"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        file = (folder / f"{hashlib.sha256(url.encode()).hexdigest()[:16]}-{number}.lock").open("ab")
    except OSError as error:
        raise StorageError(f"Cannot use {folder}: {error.strerror}.", "Make it writable.") from error
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        return None
    return file


@dataclass(eq=False)
class Host:
    url: str
    client: ModelClient
    is_shared: bool  # else it serves only the roles that are pinned to it
    digests: dict[str, str | None] = field(default_factory=dict)  # None: it lacks that model
    failures: int = 0  # in a row
    cools_until: float = 0.0
    last_prompt: str = ""

    def may_serve(self, facts: ModelFacts) -> bool:
        digest = self.digests.get(facts.name, "")
        return digest is not None and may_be_same(digest, facts.digest)


class Pool:
    def __init__(
        self,
        shared: Sequence[ModelServer],
        pins: Mapping[str, ModelServer],
        cache_dir: Path,
        concurrency: int = 1,
        retries: RetryPolicy = RETRIES,
    ) -> None:
        once = replace(retries, backoff=())  # the next try goes to another host
        self._hosts = {
            each.url: Host(each.url, ModelClient(each, cache_dir, retries=once), each in shared)
            for each in (*shared, *pins.values())
        }
        self._pins = {role: server.url for role, server in pins.items()}
        self._cache_dir = cache_dir
        self._concurrency = concurrency
        self._retries = retries
        self._chosen: dict[str, tuple[ModelFacts, Host]] = {}
        self._conversations: dict[str, Host] = {}  # where each was last answered
        self._queues: dict[Hashable, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._freed = asyncio.Event()

    async def installed(self) -> list[ModelFacts]:
        """Each model once, in the version that most hosts have."""
        answers = await self._survey(lambda client: client.installed())
        found = [(host, facts) for host, listing in _given(answers) for facts in listing if host.is_shared]
        names = sorted({facts.name for _, facts in found})
        return [_commonest([each for each in found if each[1].name == name])[0] for name in names]

    async def facts(self, name: str) -> ModelFacts:
        if name not in self._chosen:
            answers = await self._survey(lambda client: client.facts(name))
            facts, _ = self._chosen[name] = _commonest(_given(answers))
            self._chosen[facts.name] = self._chosen[name]
            for host, answer in answers.items():
                if not isinstance(answer, ServerDownError):
                    host.digests[facts.name] = answer.digest if isinstance(answer, ModelFacts) else None
        return self._chosen[name][0]

    async def prepare(self, name: str) -> ModelFacts:
        facts = await self.facts(name)
        await self._chosen[name][1].client.prepare(facts.name)
        return facts

    def count_tokens(self, model: str, text: str) -> int:
        host = self._chosen[model][1] if model in self._chosen else next(iter(self._hosts.values()))
        return host.client.count_tokens(model, text)

    async def chat(self, request: ChatRequest, listener: Listener) -> Reply:
        try:
            facts = await self.facts(request.model)
        except ServerDownError as error:
            raise BackendError(error.cause, error.remedy) from error
        failed: dict[str, RuchatError] = {}
        deadline = None
        while True:
            host, slot = await self._free_host(request, facts)
            try:
                with slot:
                    reply = await self._ask(host, request, facts, listener)
            except (BackendError, ServerDownError, MissingModelError) as error:
                self._cool_down(host)
                failed[host.url], deadline = error, deadline or monotonic() + self._retries.deadline
                fit = self._fit_for(request, facts)
                if (
                    all(each.url in failed for each in fit)
                    and min(each.cools_until for each in fit) > deadline
                ):
                    raise BackendError(
                        f"No host can answer. {' '.join(each.cause for each in failed.values())}",
                        error.remedy,
                    ) from error
                listener.on_notice(f"{error.cause} The request goes to the next free host.")
            else:
                if reply:
                    return reply
            finally:
                self._freed.set()

    async def _ask(
        self, host: Host, request: ChatRequest, facts: ModelFacts, listener: Listener
    ) -> Reply | None:
        """None where a host that has come back turns out to lack the model, or to have another version."""
        if facts.name not in host.digests:
            try:
                host.digests[facts.name] = (await host.client.facts(facts.name)).digest
            except MissingModelError:
                host.digests[facts.name] = None
            if not host.may_serve(facts):
                return None
        reply = await host.client.chat(request, listener)
        host.failures, host.last_prompt = 0, _prompt(request)
        self._conversations[_conversation(request)] = host
        return reply.model_copy(update={"host": host.url})

    async def _free_host(self, request: ChatRequest, facts: ModelFacts) -> tuple[Host, IO[bytes]]:
        """A conversation waits for its host. Anything else takes the warmest of the least busy ones."""
        from rapidfuzz.distance import Prefix

        own = self._conversations.get(_conversation(request)) if len(request.messages) > 1 else None
        async with self._queues[own, tuple(self._fit_for(request, facts))]:  # first come, first served
            while True:
                self._freed.clear()
                awake = [host for host in self._fit_for(request, facts) if host.cools_until <= monotonic()]
                awake.sort(key=lambda host: -Prefix.similarity(host.last_prompt, _prompt(request)))
                for number in range(self._concurrency):
                    for host in [own] if own and own in awake else awake:
                        if slot := take_slot(self._cache_dir, host.url, number):
                            return host, slot
                with suppress(TimeoutError):  # another process gives no sign
                    await asyncio.wait_for(self._freed.wait(), POLL_SECONDS)

    def _fit_for(self, request: ChatRequest, facts: ModelFacts) -> list[Host]:
        pin = self._pins.get(request.role) or self._pins.get(role_family(request.role))
        hosts = [self._hosts[pin]] if pin else [host for host in self._hosts.values() if host.is_shared]
        if fit := [host for host in hosts if host.may_serve(facts)]:
            return fit
        where = f"{pin}, where the {request.role} is pinned, lacks" if pin else "No shared host has"
        raise UsageError(
            f"{where} {facts.name} with the digest {facts.digest[:12]}.", "See `ruchat model list`."
        )

    def _cool_down(self, host: Host) -> None:
        """It is asked again later, and may by then have other models."""
        pauses = self._retries.cooldowns
        host.cools_until = monotonic() + pauses[min(host.failures, len(pauses) - 1)]
        host.failures += 1
        host.digests.clear()

    async def _survey(
        self, ask: Callable[[ModelClient], Awaitable[Value]]
    ) -> dict[Host, Value | RuchatError]:
        """Once one host has answered, the others get only a moment more."""
        awake = [host for host in self._hosts.values() if host.cools_until <= monotonic()]
        tasks = {host: asyncio.ensure_future(ask(host.client)) for host in awake or self._hosts.values()}
        answers: dict[Host, Value | RuchatError] = {}
        try:
            for coming in asyncio.as_completed(tasks.values()):
                with suppress(RuchatError):
                    await coming
                    break
            await asyncio.wait(tasks.values(), timeout=STRAGGLER_SECONDS)
            for host, task in tasks.items():
                try:
                    answers[host] = task.result() if task.done() else ServerDownError(f"{host.url} is slow.")
                except RuchatError as error:
                    answers[host] = error
                if isinstance(answers[host], ServerDownError):
                    # A slow one would hold a request up, so it gets the longest cooldown.
                    host.failures += 0 if task.done() else len(self._retries.cooldowns)
                    self._cool_down(host)
        finally:
            for task in tasks.values():
                task.cancel()
            await asyncio.gather(*tasks.values(), return_exceptions=True)
        return answers


def _given(answers: Mapping[Host, Value | RuchatError]) -> list[tuple[Host, Value]]:
    """If no host gave one, the most telling error is raised."""
    errors = [answer for answer in answers.values() if isinstance(answer, RuchatError)]
    if len(errors) == len(answers):
        raise min(errors, key=lambda error: isinstance(error, ServerDownError))
    return [(host, answer) for host, answer in answers.items() if not isinstance(answer, RuchatError)]


def _commonest(found: Sequence[tuple[Host, ModelFacts]]) -> tuple[ModelFacts, Host]:
    [(digest, _)] = Counter([facts.digest for _, facts in found if facts.digest] or [""]).most_common(1)
    having = [(host, facts) for host, facts in found if may_be_same(facts.digest, digest)]
    smallest = min((facts for _, facts in having), key=lambda facts: facts.affordable_window)
    pooled = {
        "digest": digest,
        "hosts": tuple(host.url for host, _ in having),
        "parameters": next((facts.parameters for _, facts in having if facts.parameters), None),
        "continues_prefill": all(facts.continues_prefill for _, facts in having),
    }
    # Its vocabulary is kept under this digest, where a replay looks for it.
    counter = next(host for host, facts in having if facts.digest == digest)
    return smallest.model_copy(update=pooled), counter


def _prompt(request: ChatRequest) -> str:
    return "\n".join([request.model, *(message.content for message in request.messages)])


def _conversation(request: ChatRequest) -> str:
    """Candidates that are written at once differ in their seeds."""
    return f"{request.role} {request.options.get('seed')}"
