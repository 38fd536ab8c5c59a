"""What a stage asks, and the request that it becomes for one role's model."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from ruchat.core.chat import ChatRequest, Message, OptionValue, ToolSpec
from ruchat.core.spec import Actor

SAMPLING_TEMPERATURE = 0.7


@dataclass(frozen=True)
class Question:
    messages: tuple[Message, ...]
    max_tokens: int
    prefill: str = ""
    json_schema: dict[str, Any] | None = None
    tools: tuple[ToolSpec, ...] = ()
    sample: int = 0  # 0 asks for the likeliest answer; other numbers each draw their own
    end_of_answer: Callable[[str], int | None] = field(default=lambda text: None)
    is_shown: bool = False  # the reply is for the user, who sees it as it is written


def request_for(role: str, actor: Actor, question: Question) -> ChatRequest:
    technique = actor.profile.technique
    # Thinking models loop when decoded greedily, so they keep the temperature that they were published with.
    ours = {} if technique.think else {"temperature": SAMPLING_TEMPERATURE if question.sample else 0.0}
    theirs = actor.options.model_dump(exclude_none=True, exclude={"num_ctx", "num_predict"})
    options: dict[str, OptionValue] = {**ours, **theirs, "seed": (actor.options.seed or 0) + question.sample}
    return ChatRequest(
        role=role,
        model=actor.profile.model,
        messages=question.messages,
        window=technique.window,
        max_tokens=actor.options.num_predict
        or (technique.reply_tokens if technique.think else question.max_tokens),
        prefill=question.prefill,
        options=options,
        json_schema=question.json_schema,
        tools=question.tools,
        think=technique.think,
        thinking_tokens=technique.thinking_tokens,
        # A small model that overruns a narrow question is rambling.
        may_grow=not actor.options.num_predict and (technique.loops or actor.profile.tier != "small"),
        users_options=tuple(actor.options.model_dump(exclude_none=True)),
    )
