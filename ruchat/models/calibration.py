"""A few probes that refine a model's profile. Nothing that the model writes here is run."""

import difflib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

from ruchat.agent.asking import read_json
from ruchat.agent.prompting import built_in_prompts, render
from ruchat.agent.stages.critics import EVIDENCE, VERDICT_SCHEMA, Verdict
from ruchat.agent.step import Question, request_for
from ruchat.agent.tools.briefings import FileView
from ruchat.agent.tools.editing import EditFile, Finish
from ruchat.agent.tools.healing import Healed, Unusable, calls_in, heal
from ruchat.agent.tools.inspection import Grep, ReadFile
from ruchat.code.syntax import TreeSitterSyntax
from ruchat.config.layers import load_settings
from ruchat.core.chat import ChatModel, Listener, Message, Reply, ToolCall
from ruchat.core.data import Frozen
from ruchat.core.spec import Actor, EditForm
from ruchat.core.team import ModelOptions
from ruchat.core.work import Plan, Scope
from ruchat.edits.patch import Patch, build_patch, replace_in
from ruchat.models.connect import connect
from ruchat.models.profiles import profile_of, save_calibration

PATH = "shapes.py"
PROBE_TOKENS = 200
TRUSTED_CRITICS = 16
LOOP_TURNS = 6
# For a small model that can judge a diff and work with tools. Its narrow questions follow a loop that stalls.
ABLE = {
    "ladder": ["explore", "rewrite", "nudge", "afresh", "sample"],
    "tool_calls": 6,
    "learns_from_tests": True,
}
_NOTHING_OPTIONAL = dict.fromkeys(("around", "rules", "map", "background", "tests", "summary", "setback"), "")


@dataclass(frozen=True)
class Case:
    goal: str
    header: str
    broken: str
    right: str
    wrong: str

    def source(self, body: str) -> str:
        return f"{self.header}\n    {body}\n"


CASES = (
    Case("area must multiply the sides", "def area(w, h):", "return w + h", "return w * h", "return w - h"),
    Case(
        "is_square must be true only for equal sides",
        "def is_square(w, h):",
        "return w != h",
        "return w == h",
        "return True",
    ),
    Case(
        "perimeter must count all four sides",
        "def perimeter(w, h):",
        "return w + h",
        "return 2 * (w + h)",
        "return w + h  # all four sides",
    ),
)
BROKEN = "\n\n".join(case.source(case.broken) for case in CASES)


class Calibration(Frozen):
    model: str
    digest: str
    technique: dict[str, Any]
    path: Path


@dataclass(frozen=True)
class _OneFile:
    text: str

    def blobs(self) -> Mapping[str, str]:
        return {PATH: ""}

    def read(self, path: str) -> bytes | None:
        return self.text.encode() if path == PATH else None


@dataclass(frozen=True)
class _Prober:
    model: ChatModel
    actor: Actor
    report: Callable[[str], None]

    async def ask(self, text: str, **details: Any) -> Reply:
        return await self.go_on([Message(role="user", content=text)], **details)

    async def go_on(self, messages: Sequence[Message], **details: Any) -> Reply:
        request = request_for("Worker", self.actor, Question(tuple(messages), PROBE_TOKENS, **details))
        return await self.model.chat(request, Listener(on_notice=self.report)) or Reply(text="")

    async def continues_a_prefill(self) -> bool:
        prefill = "The days of the week: Monday, Tuesday,"
        reply = await self.ask("List the days of the week, on one line.", prefill=prefill)
        return reply.text.removeprefix(prefill).strip().startswith("Wednesday")

    async def edits_in(self, form: EditForm) -> int:
        """How many of the cases it mends in that form."""
        text, syntax, mended = BROKEN, TreeSitterSyntax(), 0
        for case in CASES:
            prompt = render(
                built_in_prompts()["worker_files"],
                goal=f"{case.goal}: {case.right}",
                files=[FileView(path=PATH, language="python", text=text)],
                plan=Plan(steps=(), files=(PATH,)),
                edit_form=form,
                **_NOTHING_OPTIONAL,
            )
            reply = await self.ask(prompt)
            patch = build_patch(
                reply.text, _OneFile(text), Scope(files=(PATH,)), syntax, cut_off=reply.cut_off
            )
            after = patch.changes[PATH] if isinstance(patch, Patch) else None
            mended += case.source(case.right).encode() in (after or b"")
        self.report(f"Edits as {form}: {mended} of {len(CASES)}")
        return mended

    async def calls_a_tool(self, *, natively: bool) -> bool:
        tools = (ReadFile, Grep)
        specs = tuple(tool.spec() for tool in tools)
        guide = "" if natively else render(built_in_prompts()["tools"], tools=specs)
        reply = await self.ask(f"What is in {PATH}? Look.\n\n{guide}", tools=specs if natively else ())
        healed = [heal(call, tools, [PATH]) for call in calls_in(reply)]
        return any(isinstance(each, Healed) and getattr(each.call, "path", "") == PATH for each in healed)

    async def works_in_a_loop(self, case: Case, *, natively: bool) -> bool:
        """Whether it reads a file that it was not shown, edits it, and stops."""
        tools, text = (ReadFile, EditFile, Finish), BROKEN
        specs = tuple(tool.spec() for tool in tools)
        system = render(built_in_prompts()["worker_system"], tools=() if natively else specs, fence=(PATH,))
        goal = f"Goal: in {PATH}, {case.goal}: {case.right}"
        messages = [Message(role="system", content=system), Message(role="user", content=goal)]
        for _ in range(LOOP_TURNS):
            reply = await self.go_on(messages, tools=specs if natively else ())
            messages.append(Message(role="assistant", content=reply.text, tool_calls=reply.tool_calls))
            for written in calls_in(reply) or [ToolCall(name=Finish.name)]:
                match heal(written, tools, [PATH]):
                    case Healed(call=Finish()):
                        return text == BROKEN.replace(case.source(case.broken), case.source(case.right))
                    case Healed(call=EditFile() as edit):
                        scope = Scope(files=(PATH,))
                        patch = replace_in(
                            edit.path, edit.old, edit.new, _OneFile(text), scope, TreeSitterSyntax()
                        )
                        text = (patch.changes[PATH] or b"").decode() if isinstance(patch, Patch) else text
                        result = f"Changed: {PATH}." if isinstance(patch, Patch) else patch.message
                    case Healed():
                        result = text
                    case Unusable(message=result):
                        pass
                messages.append(written.answered(result, natively=bool(reply.tool_calls)))
        return False

    async def judges_diffs(self) -> bool:
        """All of them: a critic that rejects one good diff in three costs more than it saves."""
        right = 0
        for case in CASES:
            for body, expected in ((case.right, "approve"), (case.wrong, "reject")):
                before, after = (case.source(each).splitlines(True) for each in (case.broken, body))
                prompt = render(
                    built_in_prompts()["critic"],
                    goal=case.goal,
                    diff="".join(difflib.unified_diff(before, after, PATH, PATH)),
                    evidence=EVIDENCE["unbroken"],
                    task="Does the change do what the goal asks?",
                    **_NOTHING_OPTIONAL,
                )
                verdict = read_json(await self.ask(prompt, json_schema=VERDICT_SCHEMA), Verdict)
                right += verdict is not None and verdict.verdict == expected
        self.report(f"Verdicts on good and bad diffs: {right} of {2 * len(CASES)} right")
        return right == 2 * len(CASES)


async def calibrate_model(repo: Path, name: str | None, report: Callable[[str], None]) -> Calibration:
    settings = load_settings(repo)
    async with connect(settings) as backend:
        facts = await backend.model.prepare(name or settings.model or await backend.best_installed())
        report(f"Calibrating {facts.name}")
        profile = profile_of(facts, tier=settings.tier)
        tier, prober = (
            profile.technique,
            _Prober(backend.model, Actor(profile=profile, options=ModelOptions()), report),
        )
        found: dict[str, Any] = {"prefill": not tier.think and await prober.continues_a_prefill()}
        scores = {form: await prober.edits_in(form) for form in get_args(EditForm)}
        found["edit_form"] = max(scores, key=lambda form: (scores[form], form == tier.edit_form))
        found["native_tools"] = "tools" in facts.capabilities and await prober.calls_a_tool(natively=True)
        if not found["native_tools"] and not await prober.calls_a_tool(natively=False):
            found["tool_calls"] = 0
        found["trusted_critic"] = await prober.judges_diffs()
        found["advisory_critics"] = TRUSTED_CRITICS if found["trusted_critic"] else 0
        if not tier.loops and found["trusted_critic"] and "tool_calls" not in found:
            worked = [await prober.works_in_a_loop(case, natively=found["native_tools"]) for case in CASES]
            report(f"Changes made with tools: {sum(worked)} of {len(CASES)}")
            found |= ABLE if all(worked) else {}
    path = save_calibration(facts.digest, found)
    return Calibration(model=facts.name, digest=facts.digest, technique=found, path=path)
