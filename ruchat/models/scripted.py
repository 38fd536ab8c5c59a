"""A model that answers from a script, with no server."""

from collections import Counter
from collections.abc import Mapping, Sequence
from types import MappingProxyType

from ruchat.core.chat import ChatRequest, Listener, Reply
from ruchat.core.reasoning import split_reasoning
from ruchat.models.tokens import estimate_tokens


class ScriptedModel:
    """Each role gets its complete replies in order, after the `used` ones that a resumed run has had."""

    def __init__(
        self, replies: Mapping[str, Sequence[str]], used: Mapping[str, int] = MappingProxyType({})
    ) -> None:
        self._replies = replies
        self._used = Counter(used)

    async def chat(self, request: ChatRequest, listener: Listener) -> Reply | None:
        script = self._replies.get(request.role, ())
        if self._used[request.role] >= len(script):
            return None
        text = script[self._used[request.role]]
        self._used[request.role] += 1
        listener.on_text(text)
        thinking, answer = split_reasoning(text)
        return Reply(
            text=answer,
            thinking=thinking,
            prompt_tokens=sum(estimate_tokens(message.content) for message in request.messages),
            output_tokens=estimate_tokens(text),
        )

    def count_tokens(self, model: str, text: str) -> int:
        return estimate_tokens(text)
