"""A stage's only door to the world: checks the limits, then gives what was recorded, or acts and records."""

import asyncio
from collections.abc import Callable, Coroutine, Mapping
from dataclasses import dataclass, field
from itertools import count
from typing import Any, Literal, TypeVar, cast

from ruchat.core.chat import ChatModel, ChatRequest, Listener, Message, OptionValue, Reply, ToolSpec
from ruchat.core.events import ModelAnswered, Noted, ToolRan
from ruchat.core.spec import Actor
from ruchat.engine.recorder import Recorder
from ruchat.tools.tool import Outcome, Tool, outcome_codec
from ruchat.tools.workbench import Workbench

Value = TypeVar("Value")

SAMPLING_TEMPERATURE = 0.7


class BudgetSpentError(Exception):
    """Unwinds the stage in progress. The runner then goes to the team's last stage."""


@dataclass(frozen=True)
class Question:
    messages: tuple[Message, ...]
    max_tokens: int
    prefill: str = ""
    json_schema: dict[str, Any] | None = None
    tools: tuple[ToolSpec, ...] = ()
    sample: int = 0  # 0 asks for the likeliest answer; other numbers each draw their own
    end_of_answer: Callable[[str], int | None] = field(default=lambda text: None)


class Step:
    def __init__(self, recorder: Recorder, model: ChatModel, bench: Workbench, lane: str = "") -> None:
        self._recorder = recorder
        self._model = model
        self._bench = bench
        position = recorder.context.position
        self._keys = (f"{position.stage}#{position.visit}/{lane}/{ordinal}" for ordinal in count())

    def count_tokens(self, role: str, text: str) -> int:
        return self._model.count_tokens(self._actor(role).profile.model, text)

    async def chat(self, role: str, question: Question) -> Reply | None:
        key, context = next(self._keys), self._recorder.context
        if isinstance(recorded := context.effects.get(key), ModelAnswered):
            return recorded.reply
        if (limit := context.spec.limits.max_tokens) and context.usage.tokens >= limit:
            raise BudgetSpentError(f"The token budget is spent ({context.usage.tokens} of {limit} tokens).")
        request, began = request_for(role, self._actor(role), question), self._recorder.elapsed
        reply = await self._model.chat(request, self._listener(role, question))
        seconds = self._recorder.elapsed - began
        self._recorder.record(ModelAnswered(key=key, request=request, reply=reply, seconds=seconds))
        return reply

    async def call(self, tool: Tool[Outcome], tree: str | None = None) -> Outcome:
        """Runs the tool on `tree`, by default the Context's."""
        key, context, codec = next(self._keys), self._recorder.context, outcome_codec(type(tool))
        if isinstance(recorded := context.effects.get(key), ToolRan):
            return cast(Outcome, codec.validate_python(recorded.result))
        tree, began = tree or context.tree, self._recorder.elapsed
        self._bench.prepare(tree, read_only=tool.effect == "read")
        outcome = await tool.run(self._bench)
        self._recorder.record(
            ToolRan(
                key=key,
                tool=tool.name,
                tree=tree,
                arguments=tool.model_dump(mode="json", exclude_defaults=True),
                result=codec.dump_python(outcome, mode="json"),
                seconds=self._recorder.elapsed - began,
            )
        )
        return outcome

    def note(self, level: Literal["info", "repair", "warning"], text: str) -> None:
        """A warning is given once a run."""
        key, context = next(self._keys), self._recorder.context
        if key not in context.effects and text not in context.warnings:
            self._recorder.record(Noted(key=key, level=level, text=text))

    async def side_by_side(
        self, lanes: Mapping[str, Callable[["Step"], Coroutine[Any, Any, Value]]]
    ) -> list[Value]:
        """Results come in the lanes' order. One lane's exception cancels the others."""
        steps = {name: Step(self._recorder, self._model, self._bench, name) for name in lanes}
        try:
            async with asyncio.TaskGroup() as group:
                tasks = [group.create_task(work(steps[name])) for name, work in lanes.items()]
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None
        return [task.result() for task in tasks]

    def _actor(self, role: str) -> Actor:
        return self._recorder.context.spec.actors[role]

    def _listener(self, role: str, question: Question) -> Listener:
        observer = self._recorder.observer
        if observer is None:
            return Listener(end_of_answer=question.end_of_answer)
        return Listener(lambda text: observer.on_text(role, text), observer.on_notice, question.end_of_answer)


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
    )
