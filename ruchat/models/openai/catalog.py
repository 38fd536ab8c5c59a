"""Which server this is, and what its models can do. What it does not say is read from their names."""

import asyncio
import hashlib
from dataclasses import dataclass, field, replace

import httpx
from pydantic import ValidationError

from ruchat.core.chat import ModelFacts
from ruchat.core.errors import ServerDownError
from ruchat.core.text import regex
from ruchat.models import templates
from ruchat.models.openai.api import Api
from ruchat.models.openai.dialects import GENERIC, LLAMA_SERVER, LM_STUDIO, Dialect, dialect_of
from ruchat.models.openai.listings import Card, Cards, Props, StudioModel, StudioModels, Tags
from ruchat.models.server import is_cloud_name, stand_in_digest

_LOADING_SECONDS = 1200

# Not the A3B of the active parameters, the 8x7B of experts, or the 1M of a window.
_SIZE = regex(r"(?i)(?<![a-z0-9.])(?:([0-9]+(?:\.[0-9]+)?)b|([0-9]{2,3}(?:\.[0-9]+)?)m)(?![a-z0-9])")
_EMBEDDER = regex(r"(?i)embed|minilm|bert\b|\b(bge|gte|e5)\b|rerank")
_THINKER = regex(
    r"(?i)qwen-?3(?!.*(coder|instruct))|qwq|gpt-oss|deepseek-r1|glm-(4\.[5-9]|[5-9])|gemma-?4|smollm3"
    r"|magistral|think|reason"
)


@dataclass(frozen=True)
class Entry:
    """One model. None and zero stand for unknown."""

    name: str
    aliases: tuple[str, ...] = ()
    origin: str = ""  # another name, which may say more
    parameters: int = 0
    size_bytes: int = 0
    window: int = 0
    trained_window: int = 0
    family: str = ""
    embeds: bool | None = None
    takes_tools: bool | None = None
    thinks: bool | None = None
    is_cloud: bool = False
    props: Props = field(default_factory=Props)

    def facts(self, dialect: Dialect) -> ModelFacts:
        names = f"{self.name} {self.origin}"
        thinks = bool(_THINKER.search(names)) if self.thinks is None else self.thinks
        embeds = bool(_EMBEDDER.search(names)) if self.embeds is None else self.embeds
        abilities = {"completion": True, "tools": self.takes_tools is not False, "thinking": thinks}
        identity = repr((self.name, self.origin, self.size_bytes, self.props.chat_template))
        presets = (self.props.sampling or dialect.presets).items()
        return ModelFacts(
            name=self.name,
            digest=stand_in_digest(hashlib.sha256(identity.encode()).hexdigest(), dialect.owner or "v1"),
            parameters=self.parameters or parameters_in(self.name, self.origin),
            size_bytes=self.size_bytes,
            trained_window=self.trained_window or self.window or None,
            affordable_window=self.window or dialect.assumed_window,
            capabilities=("embedding",) if embeds else tuple(name for name, has in abilities.items() if has),
            continues_prefill=dialect.prefill == "continued" and not thinks,
            family="gpt-oss" if "gpt-oss" in names.lower() else self.family,
            cloud=self.is_cloud or is_cloud_name(self.name),
            presets=tuple((name, value) for name, value in presets if name in ("temperature", "top_k")),
            fixed_window=self.window,
            window_hint=dialect.window_hint,
        )


def parameters_in(*names: str) -> int | None:
    """The last folder of a path that gives a size counts."""
    parts = (part for name in names for part in reversed(name.split("/")))
    size = next(filter(None, map(_SIZE.search, parts)), None)
    return round(float(size[1]) * 1e9 if size[1] else float(size[2]) * 1e6) if size else None


@dataclass
class Catalog:
    api: Api
    dialect: Dialect = GENERIC  # until the server has answered

    async def entries(self, load: str = "") -> list[Entry]:
        """A router says little about a model until it has loaded it, so it loads the one named."""
        cards = await self._cards()
        if self.dialect is LLAMA_SERVER:
            for card in cards:
                if not card.is_loaded and load.lower() in map(str.lower, (card.id, *card.aliases)):
                    await self._props(card)
                    cards = await self._cards()
            return list(await asyncio.gather(*map(self._llama_entry, cards)))
        # With no model loaded, LM Studio may list none under /v1.
        may_be_studio = self.dialect in (LM_STUDIO, GENERIC)
        if may_be_studio and (studio := await self.api.extra("api/v1/models", StudioModels)):
            self.dialect = LM_STUDIO
            return list(map(_studio_entry, studio.models))
        tags = await self.api.extra("api/tags", Tags) if self.dialect is GENERIC else None
        remote = {tag.name for tag in tags.models if tag.remote_host} if tags else set()
        return [replace(await self._entry(card), is_cloud=card.id in remote) for card in cards]

    async def _cards(self) -> tuple[Card, ...]:
        response = await self.api.get("models")
        if not response.is_success:
            is_loading = response.status_code == httpx.codes.SERVICE_UNAVAILABLE
            remedy = "Wait until it is ready." if is_loading else "Check the address, and the server's log."
            raise self.api.refusal(response, remedy)
        try:
            cards = Cards.model_validate_json(response.content).data
        except ValidationError:
            raise self._foreign() from None
        self.dialect = dialect_of(cards[0].owned_by, response.headers.get("Server", "")) if cards else GENERIC
        return cards

    async def _entry(self, card: Card) -> Entry:
        known = card.model_dump(include={"aliases", "parameters", "size_bytes", "window", "trained_window"})
        return Entry(card.id, origin=card.root, embeds=await self._embeds(card), **known)

    async def _embeds(self, card: Card) -> bool | None:
        if card.command:
            return any(word.startswith("--embedding") for word in card.command)
        if not self.dialect.probes_embeddings:
            return None
        try:
            probe = {"model": card.id, "input": ["a"]}
            return (await self.api.client.post("embeddings", json=probe)).is_success
        except httpx.HTTPError:
            return None

    async def _llama_entry(self, card: Card) -> Entry:
        props = await self._props(card) if card.is_loaded else Props()
        entry, template = await self._entry(card), props.chat_template
        if not template:
            return replace(entry, window=props.window, props=props)
        return replace(
            entry,
            window=props.window,
            family="gpt-oss" if "<|channel|>" in template else "",
            # A template that leaves out earlier calls would show results to a model that asked for none.
            takes_tools=templates.takes_tools(template)
            and False not in (props.takes_tools, props.renders_calls),
            thinks=templates.thinks(template),
            props=props,
        )

    async def _props(self, card: Card) -> Props:
        response = await self.api.get(f"{self.api.root}/props", {"model": card.id}, _LOADING_SECONDS)
        if response.status_code == httpx.codes.NOT_FOUND:  # a gateway that passes on only /v1
            return Props()
        if not response.is_success:
            raise self.api.refusal(response, f"Read the server's log about {card.id}.")
        try:
            return Props.model_validate_json(response.content)
        except ValidationError:
            raise self._foreign() from None

    def _foreign(self) -> ServerDownError:
        return ServerDownError(
            f"The server at {self.api.url} does not speak the OpenAI protocol.", "Check the address."
        )


def _studio_entry(model: StudioModel) -> Entry:
    return Entry(
        name=model.key,
        aliases=tuple(each.id for each in model.loaded_instances),
        parameters=parameters_in(model.params_string) or 0,
        size_bytes=model.size_bytes,
        window=min((each.window for each in model.loaded_instances), default=0),
        trained_window=model.max_context_length,
        family=model.architecture,
        embeds=model.type == "embedding",
        takes_tools=model.takes_tools,
        thinks=True if model.reasoning else None,  # it says so only where thinking can be set
    )
