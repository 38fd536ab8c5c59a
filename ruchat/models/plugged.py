"""A plugin's backend as a model server."""

from collections.abc import AsyncGenerator, Callable

from ruchat.core.chat import ChatRequest, ModelFacts, Reply
from ruchat.core.errors import BackendError
from ruchat.core.extension import ModelBackend, PluginError
from ruchat.models.server import MissingModelError, ModelServer, Piece, Placement, cloud_error

_PASSED_ON = ("text", "thinking", "tool_calls", "prompt_tokens", "output_tokens")


class PluginServer(ModelServer):
    def __init__(self, plugin: str, connect: Callable[[str], ModelBackend], host: str) -> None:
        self.name, self.url = f"The plugin {plugin!r}", ""
        self._plugin = plugin
        self._windows: dict[str, int] = {}
        try:
            self._backend = connect(host)
        except Exception as error:
            raise PluginError(plugin, "cannot connect", error) from error

    async def installed(self) -> list[ModelFacts]:
        try:
            return [ModelFacts.model_validate(each) for each in await self._backend.models()]
        except Exception as error:
            raise PluginError(self._plugin, "cannot list its models", error) from error

    async def describe(self, name: str) -> ModelFacts:
        known = {each.name: each for each in await self.installed()}
        if name not in known:
            raise MissingModelError(f"{self.name} has no model {name}.", f"It has: {', '.join(known)}.")
        if known[name].cloud:
            raise cloud_error(name)
        capabilities = dict.fromkeys(("completion", *known[name].capabilities))  # it need not say so
        return known[name].model_copy(update={"capabilities": tuple(capabilities)})

    async def stream(self, request: ChatRequest, model: ModelFacts) -> AsyncGenerator[Piece]:
        try:
            reply = Reply.model_validate(await self._backend.chat(request))
        except Exception as error:
            cause = PluginError(self._plugin, "gave no answer", error).cause
            raise BackendError(cause, "Check its server.") from error
        self._windows[model.name] = reply.window
        yield Piece(
            **{key: getattr(reply, key) for key in _PASSED_ON},
            ending="length" if reply.cut_off else "complete",
            is_whole=True,
        )

    async def placement(self, model: str) -> Placement:
        return Placement(window=self._windows.get(model, 0))
