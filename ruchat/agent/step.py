"""A stage's only door to the world: checks the limits, then gives what was recorded, or acts and records."""

import asyncio
from collections.abc import Callable, Coroutine, Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from typing import Any, TypeVar, cast

from ruchat.agent.listening import Listening
from ruchat.agent.recorder import Recorder
from ruchat.agent.tools.tool import Call, Outcome, Tool, Workbench, outcome_codec
from ruchat.core.chat import ChatModel, ChatRequest, Message, OptionValue, Reply, ToolSpec
from ruchat.core.errors import PromptTooLargeError
from ruchat.core.events import (
    ApprovalAsked,
    ApprovalGiven,
    Consulted,
    Level,
    ModelAnswered,
    Noted,
    Status,
    ToolRan,
    WindowShrank,
)
from ruchat.core.spec import Actor, cramped_window

SAMPLING_TEMPERATURE = 0.7

Value = TypeVar("Value")


class BudgetSpentError(Exception):
    """The run goes to the team's last stage."""


class DeniedError(Exception):
    """A person said no. The run goes back to planning."""


class HaltError(Exception):
    """The run is left as it stands, and can be resumed."""

    def __init__(self, status: Status, reason: str) -> None:
        super().__init__(reason)
        self.status = status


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


@dataclass(frozen=True)
class World:
    model: ChatModel
    bench: Workbench
    tools: tuple[type[Call], ...] = ()  # the user's own


class Step:
    def __init__(self, recorder: Recorder, world: World, lane: str = "") -> None:
        self._recorder = recorder
        self._world = world
        position = recorder.context.position
        self._lane = lane
        self._keys = (f"{position.stage}#{position.visit}/{lane}/{ordinal}" for ordinal in count())

    @property
    def has_asked(self) -> bool:
        """Whether this visit has put a question to a model or a person."""
        return any(not isinstance(each, ToolRan | Noted) for each in self._recorder.context.effects.values())

    @property
    def consultations(self) -> tuple[Consulted, ...]:
        """Of this visit."""
        given = (each for each in self._recorder.context.effects.values() if isinstance(each, ApprovalGiven))
        return tuple(Consulted(question=each.question, answer=each.reason) for each in given if each.question)

    @property
    def users_tools(self) -> tuple[type[Call], ...]:
        return self._world.tools

    def count_tokens(self, role: str, text: str) -> int:
        return self._world.model.count_tokens(self._actor(role).profile.model, text)

    def window(self, role: str) -> int:
        profile = self._actor(role).profile
        return self._recorder.context.windows.get(profile.model, profile.technique.window)

    async def chat(self, role: str, question: Question) -> Reply | None:
        key, context = next(self._keys), self._recorder.context
        if isinstance(recorded := context.effects.get(key), ModelAnswered):
            return recorded.reply
        limits, usage = context.spec.limits, context.usage
        if limits.max_tokens and usage.tokens >= limits.max_tokens:
            raise BudgetSpentError(
                f"The token budget is spent ({usage.tokens} of {limits.max_tokens} tokens)."
            )
        if limits.max_calls and usage.calls + len(self._recorder.in_flight) >= limits.max_calls:
            raise BudgetSpentError(f"The budget of {limits.max_calls} model calls is spent.")
        request = request_for(role, self._actor(role), question)
        if context.spec.keep_alive:
            options = {**request.options, "keep_alive": context.spec.keep_alive}
            request = request.model_copy(update={"options": options})
        is_wanted, began = self.may_go_on(role, request), self._recorder.elapsed
        self._recorder.in_flight.add(key)
        counter = partial(self.count_tokens, role)
        heard = Listening(
            self._recorder.observer, request, counter, question.end_of_answer, question.is_shown
        )
        try:
            reply = await self._world.model.chat(request, heard.listener) if is_wanted else None
        except PromptTooLargeError as error:
            self._shrink(role, error.window)
            raise
        finally:
            self._recorder.in_flight.discard(key)
        heard.end(reply)
        seconds = self._recorder.elapsed - began
        self._recorder.record(ModelAnswered(key=key, request=request, reply=reply, seconds=seconds))
        self._shrink(role, reply.window if reply else 0)
        return reply

    async def call(
        self, tool: Tool[Outcome], tree: str | None = None, *, is_asked_for: bool = False
    ) -> Outcome:
        """Runs the tool on `tree`, by default the Context's."""
        key, context, codec = next(self._keys), self._recorder.context, outcome_codec(type(tool))
        if isinstance(recorded := context.effects.get(key), ToolRan) and recorded.tool == tool.name:
            return cast(Outcome, codec.validate_python(recorded.result))
        tree, began = tree or context.tree, self._recorder.elapsed
        outcome = await self._run(tool, tree)
        self._recorder.record(
            ToolRan(
                key=key,
                tool=tool.name,
                tree=tree,
                arguments=tool.model_dump(mode="json", exclude_defaults=True, by_alias=True),
                result=codec.dump_python(outcome, mode="json"),
                seconds=self._recorder.elapsed - began,
                is_asked_for=is_asked_for,
            )
        )
        return outcome

    def ask(self, tree: str, text: str, *, is_diff: bool) -> None:
        """Returns only once a person has approved `text`. Until an answer is recorded, the run waits."""
        key, context = next(self._keys), self._recorder.context
        recorded, stage = context.effects.get(key), context.position.stage
        if isinstance(recorded, ApprovalGiven) and recorded.tree == tree:
            if recorded.approved:
                return
            raise DeniedError(recorded.reason)
        if not isinstance(recorded, ApprovalAsked):
            self._recorder.record(ApprovalAsked(key=key, stage=stage, tree=tree, text=text, is_diff=is_diff))
        raise HaltError("waiting", f"{stage} needs your approval.")

    def consult(self, question: str) -> str:
        """A person's answer. Until one is recorded, the run waits."""
        key, context = next(self._keys), self._recorder.context
        recorded, stage = context.effects.get(key), context.position.stage
        if isinstance(recorded, ApprovalGiven):
            return recorded.reason
        if not isinstance(recorded, ApprovalAsked):
            asked = ApprovalAsked(key=key, stage=stage, tree=context.tree, text=question, is_question=True)
            self._recorder.record(asked)
        raise HaltError("waiting", f"The {stage} has a question.")

    def note(self, level: Level, text: str) -> None:
        """A warning or a hint is given once a run."""
        key, context = next(self._keys), self._recorder.context
        if key not in context.effects and text not in (*context.warnings, *context.hints):
            self._recorder.record(Noted(key=key, level=level, text=text))

    def may_go_on(self, role: str, request: ChatRequest | None) -> bool:
        """False where someone who is stepping through the run skips the role."""
        with self._recorder.clock_stopped():
            choice = self._recorder.observer.before_role(role, self._recorder.context, request)
        if choice in ("quit", "pause"):
            raise HaltError("stopped" if choice == "quit" else "paused", f"It was left before the {role}.")
        return choice == "continue"

    def lane(self, name: str) -> "Step":
        """One whose effects are numbered apart from this one's."""
        return type(self)(self._recorder, self._world, self._lane + name)

    async def side_by_side(
        self, lanes: Mapping[str, Callable[["Step"], Coroutine[Any, Any, Value]]]
    ) -> list[Value]:
        """Results come in the lanes' order. One lane's exception cancels the others."""
        try:
            async with asyncio.TaskGroup() as group:
                tasks = [group.create_task(work(self.lane(name))) for name, work in lanes.items()]
        except ExceptionGroup as failures:
            raise failures.exceptions[0] from None
        return [task.result() for task in tasks]

    async def _run(self, tool: Tool[Outcome], tree: str) -> Outcome:
        context, bench = self._recorder.context, self._world.bench
        bench.aim(context.spec, context.base_tree)
        return await bench.use(tree, tool.run, read_only=tool.effect == "read")

    def _shrink(self, role: str, window: int) -> None:
        if 0 < window < self.window(role):
            profile = self._actor(role).profile
            self._recorder.record(WindowShrank(model=profile.model, window=window))
            if text := " ".join(cramped_window(profile, window) or ()):
                self._recorder.record(Noted(key=text, level="warning", text=text))

    def _actor(self, role: str) -> Actor:
        return self._recorder.context.spec.actors[role]
