"""A plugin's backend as a server of models."""

from collections.abc import Callable

from ruchat.core.chat import ChatRequest, Listener, ModelFacts, Reply
from ruchat.core.errors import BackendError, UsageError
from ruchat.core.extension import ModelBackend, PluginError
from ruchat.models.ollama.catalog import cloud_error
from ruchat.models.tokens import estimate_tokens


class PluggedModel:
    def __init__(self, plugin: str, connect: Callable[[str], ModelBackend], host: str) -> None:
        self._plugin = plugin
        try:
            self._backend = connect(host)
        except Exception as error:
            raise PluginError(plugin, "cannot connect", error) from error

    async def installed(self) -> list[ModelFacts]:
        try:
            return [ModelFacts.model_validate(each) for each in await self._backend.models()]
        except Exception as error:
            raise PluginError(self._plugin, "cannot list its models", error) from error

    async def prepare(self, name: str) -> ModelFacts:
        return await self.facts(name)

    async def facts(self, name: str) -> ModelFacts:
        known = {each.name: each for each in await self.installed()}
        if name not in known:
            raise UsageError(
                f"The plugin {self._plugin!r} has no model {name}.", f"It has: {', '.join(known)}."
            )
        if known[name].cloud:
            raise cloud_error(name)
        return known[name]

    async def chat(self, request: ChatRequest, listener: Listener) -> Reply:
        try:
            reply = Reply.model_validate(await self._backend.chat(request))
        except Exception as error:
            cause = PluginError(self._plugin, "gave no answer", error).cause
            raise BackendError(cause, "Check its server.") from error
        listener.on_text(reply.text)
        estimates = {  # budgets must hold even where a backend counts nothing
            "prompt_tokens": reply.prompt_tokens or sum(estimate_tokens(m.content) for m in request.messages),
            "output_tokens": reply.output_tokens or estimate_tokens(reply.text),
        }
        return reply.model_copy(update=estimates)

    def count_tokens(self, model: str, text: str) -> int:
        return estimate_tokens(text)
