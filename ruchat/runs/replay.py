"""Executing a run again with the model's recorded replies, to find where it no longer goes the same way."""

import difflib
import json
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from ruchat.agent.recorder import Recorder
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


class Divergence(Frozen):
    stage: str
    event: int  # the number of the event at which that stage began
    what: str
    difference: str


class Replayed(Frozen):
    run: str
    stages: int  # that went the same way
    divergence: Divergence | None = None


class _DivergedError(Exception):
    def __init__(self, what: str, recorded: Any, now: Any) -> None:
        super().__init__(what)
        sides = (side if isinstance(side, str) else json.dumps(side, indent=1) for side in (recorded, now))
        before, after = (side.splitlines() for side in sides)
        lines = difflib.unified_diff(before, after, "recorded", "now", n=2, lineterm="")
        self.difference = clip("\n".join(lines), 3000)


async def replay(repo: Path, reference: str) -> Replayed:
    """Checks really run again. Nothing is recorded, committed or remembered, and no server is asked."""
    with History.open(repo) as history:
        spec = history.recorded(reference).root.spec
        visits = visits_of(history.record(spec.id))
        settings = load_settings(history.repository.root, spec.profile)
        extensions = load_extensions(settings)
        with workbench(history, settings, spec) as bench:
            world = World(_Counter(spec), bench, tools=tuple(extensions.tools.values()))
            for number, visit in enumerate(visits):
                try:
                    await _replay_visit(visit, history, world, stages_with(extensions.stages))
                except _DivergedError as error:
                    found = Divergence(
                        stage=visit.stage, event=visit.seq, what=str(error), difference=error.difference
                    )
                    return Replayed(run=spec.id, stages=number, divergence=found)
    return Replayed(run=spec.id, stages=len(visits))


async def _replay_visit(visit: Visit, history: History, world: World, stages: Mapping[str, Stage]) -> None:
    if missing := [node.kind for _, node in visit.context.spec.team.nodes() if node.kind not in stages]:
        raise UsageError(f"The run needs a plugin with the kind {missing[0]!r}.", "Enable it again.")
    effects = {each.key: each for each in visit.events if isinstance(each, Effect)}
    closing = [each for each in visit.events if not isinstance(each, Effect)]
    context = replace(visit.context, effects={**visit.context.effects, **effects})
    was_cut_short = visit.ending in ("unfinished", "budget spent")
    try:
        events = await perform(
            stages, visit.context, _ReplayStep(_Unrecorded(history.journal, context), world)
        )
    except (BudgetSpentError, HaltError, RuchatError) as stop:
        if was_cut_short:
            return
        raise _DivergedError("it does not reach its end", "", str(stop)) from stop
    if not was_cut_short:
        _require_same(
            "its outcome", *([each.model_dump(mode="json") for each in side] for side in (closing, events))
        )


class _Unrecorded(Recorder):
    def record(self, *events: e.Event) -> None:
        pass


class _ReplayStep(Step):
    async def chat(self, role: str, question: Question) -> Reply | None:
        recorded, request = (
            self._recorded(f"a question to the {role}"),
            request_for(role, self._actor(role), question),
        )
        if not isinstance(recorded, e.ModelAnswered):
            raise _DivergedError("its next action", recorded.kind, f"a question to the {role}")
        _require_same(f"the {role}'s prompt", _prompt(recorded.request), _prompt(request))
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
            sides = (outcome, await self._run(tool, recorded.tree))
            _require_same(
                f"the result of {tool.name}", *(codec.dump_python(each, mode="json") for each in sides)
            )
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
    if _lasting(recorded) != _lasting(now):
        raise _DivergedError(what, _lasting(recorded), _lasting(now))


def _lasting(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _lasting(item) for key, item in value.items() if key not in _VOLATILE}
    return [_lasting(item) for item in value] if isinstance(value, list) else value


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
