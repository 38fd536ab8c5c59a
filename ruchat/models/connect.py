"""Connecting to the models that a run uses."""

from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, aclosing, asynccontextmanager, suppress
from dataclasses import dataclass

from ruchat.config.files import suggest
from ruchat.config.settings import BUILT_IN_BACKEND, Settings, cache_dir
from ruchat.core.chat import ModelFacts
from ruchat.core.errors import ServerDownError, UsageError, warn
from ruchat.core.spec import Profile
from ruchat.core.team import Role
from ruchat.models.client import ModelClient
from ruchat.models.connection import parse_host, speaks_openai
from ruchat.models.ollama.server import OllamaServer
from ruchat.models.plugged import PluginServer
from ruchat.models.pool import Pool
from ruchat.models.preferences import best_coder, machine_memory, recommended
from ruchat.models.profiles import chosen_profile, doubts
from ruchat.models.server import ModelServer
from ruchat.teams.plugins import load_extensions


@asynccontextmanager
async def open_server(host: str, *, allow_public: bool = False) -> AsyncIterator[ModelServer]:
    """The one place where an address gets its kind of server."""
    if not speaks_openai(host):
        async with aclosing(OllamaServer(host)) as ollama:
            yield ollama
        return
    from ruchat.models.openai.server import OpenAIServer

    async with aclosing(OpenAIServer(host, allow_public=allow_public)) as server:
        with suppress(ServerDownError):  # a pool can do without one that is away
            await server.api.require_private()
        yield server


@dataclass(frozen=True)
class Backend:
    server: ModelServer  # or the first of a pool
    model: ModelClient | Pool

    async def best_installed(self) -> str:
        if best := best_coder(await self.model.installed()):
            return best.name
        raise UsageError(
            f"{self.server.name} has no model that can write code.",
            self.server.coder_hint
            or f"Run `ruchat model pull` to get {recommended(machine_memory())}, or `ruchat model import`.",
        )

    async def profiles(self, roles: Mapping[str, Role], settings: Settings) -> dict[str, Profile]:
        """One window for each model, whichever role asks: changing it would reload the model."""
        fallback = "" if all(role.model for role in roles.values()) else await self.best_installed()
        facts: dict[str, ModelFacts] = {}
        windows: dict[str, int] = {}
        for name, role in roles.items():
            facts[name] = await self.model.prepare(role.model or fallback)
            windows[facts[name].name] = max(windows.get(facts[name].name, 0), role.options.num_ctx or 0)

        def profile(model: ModelFacts) -> Profile:
            chosen = chosen_profile(model, settings, windows[model.name])
            for doubt in doubts(model, chosen, settings, windows[model.name]):
                warn(" ".join(doubt))
            return chosen

        by_model = {model.name: profile(model) for model in set(facts.values())}
        return {name: by_model[model.name] for name, model in facts.items()}


@asynccontextmanager
async def connect(settings: Settings) -> AsyncIterator[Backend]:
    if settings.backend != BUILT_IN_BACKEND:
        backends = load_extensions(settings).backends
        if settings.backend not in backends:
            raise UsageError(
                f"No enabled plugin has the backend {settings.backend!r}.",
                suggest(settings.backend, [BUILT_IN_BACKEND, *backends]),
            )
        plugged = PluginServer(*backends[settings.backend], settings.host)
        yield Backend(plugged, ModelClient(plugged, cache_dir()))
        return
    async with AsyncExitStack() as stack:
        by_url: dict[str, ModelServer] = {}
        for host in settings.every_host:
            if parse_host(host) not in by_url:
                opened = open_server(host, allow_public=settings.allow_public_hosts)
                by_url[parse_host(host)] = await stack.enter_async_context(opened)
        shared = [by_url[parse_host(host)] for host in settings.hosts or [settings.host]]
        pins = {role: by_url[parse_host(host)] for role, host in settings.pins.items()}
        if settings.hosts or pins:
            yield Backend(shared[0], Pool(shared, pins, cache_dir(), settings.host_concurrency))
        else:
            yield Backend(shared[0], ModelClient(shared[0], cache_dir()))
