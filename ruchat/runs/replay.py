"""Executing a run again with the model's recorded replies, to find where it no longer goes the same way."""

import difflib
import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from ruchat.agent.recorder import EventSink, Recorder
from ruchat.agent.runner import Stage, perform
from ruchat.agent.stages.registry import stages_with
from ruchat.agent.step import BudgetSpentError, HaltError, Question, Step, World, request_for
from ruchat.agent.tools.tool import Outcome, Tool, outcome_codec
from ruchat.config.layers import load_settings
from ruchat.config.settings import cache_dir
from ruchat.core import events as e
from ruchat.core.chat import ChatRequest, Listener, Reply
from ruchat.core.context import Effect
from ruchat.core.data import Frozen
from ruchat.core.errors import RuchatError, UsageError
from ruchat.core.spec import RunSpec
from ruchat.core.text import clip
from ruchat.models.tokens import Tokenizer, cached_vocabulary
from ruchat.runs.driver import workbench
from ruchat.runs.history import History, RunRecord
from ruchat.runs.trace import Visit, visits_of
from ruchat.teams.plugins import load_extensions

_VOLATILE = frozenset({"elapsed", "seconds", "log", "warnings", "other_failures"})


class Difference(Frozen):
    stage: str
    event: int  # the number of the event at which that stage began
    what: str
    difference: str


class Replayed(Frozen):
    run: str
    stages: int  # that went the same way
    divergence: Difference | None = None
    # All that goes into a prompt is recorded, so one differs only where ruchat or its tools have changed.
    changed_prompts: tuple[Difference, ...] = ()


class _DivergedError(Exception):
    """Has what differs, how it was recorded, and how it is now."""


async def replay(repo: Path, reference: str) -> Replayed:
    """Checks really run again. Nothing is recorded, committed or remembered, and no server is asked."""
    with History.open(repo) as history:
        spec = history.recorded(reference).root.spec
        visits = visits_of(history.record(spec.id))
        settings = load_settings(history.repository.root, spec.profile)
        extensions = load_extensions(settings)
        stages, changed, same, divergence = stages_with(extensions.stages), list[Difference](), 0, None
        with workbench(history, settings, spec) as bench:
            world = World(_Counter(spec), bench, tools=tuple(extensions.tools.values()))
            for visit in visits:
                try:
                    await _replay_visit(_Unrecorded(history.journal, visit, changed), world, stages)
                except _DivergedError as error:
                    divergence = _difference(visit, *error.args)
                    break
                same += 1
    return Replayed(run=spec.id, stages=same, divergence=divergence, changed_prompts=tuple(changed))


class _Unrecorded(Recorder):
    """Holds one visit's recorded effects, and takes no new ones."""

    def __init__(self, journal: EventSink, visit: Visit, changed_prompts: list[Difference]) -> None:
        effects = {each.key: each for each in visit.events if isinstance(each, Effect)}
        super().__init__(journal, replace(visit.context, effects={**visit.context.effects, **effects}))
        self.visit = visit
        self.changed_prompts = changed_prompts

    def record(self, *events: e.Event) -> None:
        pass


async def _replay_visit(recorder: _Unrecorded, world: World, stages: Mapping[str, Stage]) -> None:
    visit = recorder.visit
    if missing := [node.kind for _, node in visit.context.spec.team.nodes() if node.kind not in stages]:
        raise UsageError(f"The run needs a plugin with the kind {missing[0]!r}.", "Enable it again.")
    was_cut_short = visit.ending in ("unfinished", "budget spent")
    try:
        events = await perform(stages, visit.context, _ReplayStep(recorder, world))
    except (BudgetSpentError, HaltError, RuchatError) as stop:
        if was_cut_short:
            return
        raise _DivergedError("it does not reach its end", "", str(stop)) from stop
    if not was_cut_short:
        closing = (each for each in visit.events if not isinstance(each, Effect))
        _require_same(
            "its outcome",
            [each.model_dump(mode="json", exclude_unset=True) for each in closing],
            [each.model_dump(mode="json") for each in events],
        )


class _ReplayStep(Step):
    _recorder: _Unrecorded

    async def chat(self, role: str, question: Question) -> Reply | None:
        recorded, request = (
            self._recorded(f"a question to the {role}"),
            request_for(role, self._actor(role), question),
        )
        if not isinstance(recorded, e.ModelAnswered):
            raise _DivergedError("its next action", recorded.kind, f"a question to the {role}")
        if (before := _prompt(recorded.request)) != (now := _prompt(request)):
            changed = _difference(self._recorder.visit, f"the {role}'s prompt", before, now)
            self._recorder.changed_prompts.append(changed)
        return recorded.reply

    async def call(
        self, tool: Tool[Outcome], tree: str | None = None, *, is_asked_for: bool = False
    ) -> Outcome:
        recorded, codec = self._recorded(tool.name), outcome_codec(type(tool))
        if not isinstance(recorded, e.ToolRan) or recorded.tool != tool.name:
            raise _DivergedError("its next action", getattr(recorded, "tool", recorded.kind), tool.name)
        _require_same(f"the tree for {tool.name}", recorded.tree, tree or self._recorder.context.tree)
        outcome = cast(Outcome, codec.validate_python(recorded.result))
        if tool.is_repeatable:
            now = codec.dump_python(await self._run(tool, recorded.tree), mode="json")
            _require_same(f"the result of {tool.name}", recorded.result, now)
        return outcome

    def _recorded(self, action: str) -> Effect:
        if (recorded := self._recorder.context.effects.get(next(self._keys))) is None:
            raise BudgetSpentError(f"The record ends before {action}.")
        return recorded


class _Counter:
    """Counts tokens as the run's models did, where their vocabularies are still in the cache."""

    def __init__(self, spec: RunSpec) -> None:
        self._tokenizers = {
            name: Tokenizer(cached_vocabulary(id, cache_dir())) for name, id in spec.models.items()
        }
        self._is_scripted = spec.replies is not None

    async def chat(self, request: ChatRequest, listener: Listener) -> Reply | None:
        return None

    def count_tokens(self, model: str, text: str) -> int:
        tokenizer = self._tokenizers[model]
        return tokenizer.estimate.count(text) if self._is_scripted else tokenizer.count(text)


def _prompt(request: ChatRequest) -> str:
    return "\n".join([*(message.content for message in request.messages), request.prefill])


def _require_same(what: str, recorded: Any, now: Any) -> None:
    before, after = _comparable(recorded, recorded), _comparable(now, recorded)
    if before != after:
        raise _DivergedError(what, before, after)


def _comparable(value: Any, recorded: Any) -> Any:
    """Without what differs from run to run, and without keys that are newer than the record."""
    if isinstance(value, dict) and isinstance(recorded, dict):
        keys = (key for key in value if key in recorded and key not in _VOLATILE)
        return {key: _comparable(value[key], recorded[key]) for key in keys}
    if isinstance(value, list) and isinstance(recorded, list):
        return [*map(_comparable, value, recorded), *value[len(recorded) :]]
    return value


def _difference(visit: Visit, what: str, recorded: Any, now: Any) -> Difference:
    sides = (side if isinstance(side, str) else json.dumps(side, indent=1) for side in (recorded, now))
    before, after = (side.splitlines() for side in sides)
    lines = difflib.unified_diff(before, after, "recorded", "now", n=2, lineterm="")
    return Difference(stage=visit.stage, event=visit.seq, what=what, difference=clip("\n".join(lines), 3000))


def as_replies(record: RunRecord) -> Mapping[str, Any]:
    """A replies file. That of a live run also says how its model was asked."""
    replies: dict[str, Any] = {}
    for event in record.events:
        if isinstance(event, e.ModelAnswered) and (reply := event.reply):
            calls = [json.dumps({"tool": call.name, **call.arguments}) for call in reply.tool_calls]
            replies.setdefault(event.request.role, []).append("\n".join(calls) or reply.text)
    technique = record.context.spec.actors["Worker"].profile.technique
    if chosen := technique.model_dump(mode="json", exclude_defaults=True, exclude={"think", "native_tools"}):
        replies["technique"] = chosen
    return replies
