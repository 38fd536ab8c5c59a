"""Reviews a change that someone else made: the checks first, then each critic on each part of the diff."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from ruchat.agent import prompting
from ruchat.agent.asking import ask, read_json
from ruchat.agent.prompting import Prompt, Prompter
from ruchat.agent.runner import Outcome
from ruchat.agent.stages.critics import UNREADABLE, Verdict
from ruchat.agent.step import Step
from ruchat.agent.tools.briefings import RULES_FILE, ReadRules
from ruchat.agent.tools.reviewing import ChangedLine, Changes, FindRegressions, ReadAround, ReadChanges
from ruchat.code.words import identifiers
from ruchat.core.context import Context
from ruchat.core.data import Frozen
from ruchat.core.events import Inspected
from ruchat.core.team import Critic, Signal
from ruchat.core.work import Finding

FINDINGS_AT_ONCE = 3
REVIEW_TOKENS = 350
WIDEST_LINE = 400

Part = tuple[str, list[ChangedLine]]


class Remark(Frozen):
    line: int = 0
    reason: str


class Opinion(Verdict):
    line: int = 0
    findings: tuple[Remark, ...] = ()


async def reviewer(context: Context, step: Step) -> Outcome:
    snapshot, candidate = context.spec.snapshot, context.latest.candidate if context.latest else None
    since, tree = (snapshot.tree, candidate.tree) if candidate else (snapshot.head_tree, snapshot.tree)
    changes = await step.call(ReadChanges(since=since), tree)
    if unread := changes.unread:
        step.note("warning", f"Not reviewed (secret, ignored, binary or huge): {', '.join(unread[:10])}.")
    if since == tree:
        return Outcome("done", (Inspected(tree=tree, files=(), findings=()),))
    firsts = {
        path: next(each.number for each in lines if each.is_change) for path, lines in changes.files.items()
    }
    checked = await step.call(
        FindRegressions(since=since, first_lines=firsts or dict.fromkeys(unread, 1)), tree
    )
    for warning in checked.warnings:
        step.note("warning", warning)
    rules = await step.call(ReadRules(near=next(iter(changes.files), RULES_FILE)), tree)
    around = (
        await step.lane("around:").call(ReadAround(since=since), tree) if context.spec.reads_intent else ()
    )
    lanes = {
        f"Critic_{number}": partial(
            _inspect, context, f"Critic_{number}", name, critic, changes, rules, around
        )
        for number, (name, critic) in enumerate(context.spec.team.critics.items())
    }
    findings = (*checked.findings, *(each for found in await step.side_by_side(lanes) for each in found))
    signal: Signal = "objected" if any(each.blocking for each in findings) else "done"
    return Outcome(signal, (Inspected(tree=tree, files=tuple(changes.files), findings=findings),))


async def _inspect(
    context: Context,
    role: str,
    name: str,
    critic: Critic,
    changes: Changes,
    rules: str,
    around: Sequence[str],
    step: Step,
) -> list[Finding]:
    prompter = Prompter(context, step, role)
    if not critic.blocking and not prompter.asks(when=prompter.technique.advisory_critics > 0):
        return []
    if not prompter.technique.trusted_critic:
        model = context.spec.actors[role].profile.model
        step.note("warning", f"{model} often objects to correct code, so its findings only advise.")
    blocks = critic.blocking and prompter.technique.trusted_critic
    found = []
    parts = list(_parts(prompter, changes))
    for path, lines in parts:
        changed = [each.number for each in lines if each.is_change]
        required = {"task": critic.task, "path": path, "diff": "\n".join(map(_numbered, lines))}
        optional = {"rules": rules, "elsewhere": _elsewhere(parts, lines), "around": around}
        prompt = Prompt("reviewer", required, {**optional, "background": prompting.background(context)})
        reply = await ask(prompter, prompt, REVIEW_TOKENS, json_schema=_schema(changed))
        opinion = read_json(reply, Opinion) if reply else None
        if opinion and opinion.verdict == "reject":
            remarks = opinion.findings or (Remark(line=opinion.line, reason=opinion.reason),)
        else:  # silence is no approval
            remarks = (Remark(reason=UNREADABLE),) if opinion is None and (reply or critic.blocking) else ()
        for remark in remarks:
            is_shown = any(each.number == remark.line for each in lines)
            line = remark.line if is_shown else min(changed, key=lambda number: abs(number - remark.line))
            reason = remark.reason.strip() or "gave no reason"
            found.append(Finding(critic=name, file=path, line=line, reason=reason, blocking=blocks))
    return list(dict.fromkeys(found))


def _parts(prompter: Prompter, changes: Changes) -> Iterator[Part]:
    """Each file's diff, in pieces that fit the model."""
    for path, lines in changes.files.items():
        pieces: list[list[ChangedLine]] = [[]]
        used = 0
        for line in lines:
            used += (size := prompter.count(_numbered(line)) + 1)
            if used > prompter.budget * 2 // 3 and pieces[-1]:
                pieces.append([])
                used = size
            pieces[-1].append(line)
        yield from ((path, piece) for piece in pieces if any(each.is_change for each in piece))


def _elsewhere(parts: Sequence[Part], own: list[ChangedLine]) -> list[str]:
    """The other parts' changed lines. Those that share most names with this part come first."""
    names = identifiers(" ".join(each.text for each in own))
    others = [
        "\n".join([f"+++ {path}", *(each.text[:WIDEST_LINE] for each in lines if each.is_change)])
        for path, lines in parts
        if lines is not own
    ]
    return sorted(others, key=lambda text: -len(identifiers(text) & names))


def _numbered(line: ChangedLine) -> str:
    return f"{'' if line.text[0] == '-' else line.number:>4} {line.text[:WIDEST_LINE]}"


def _schema(lines: list[int]) -> dict[str, Any]:
    where = {"type": "integer", "minimum": lines[0], "maximum": lines[-1]}
    remark = {
        "type": "object",
        "properties": {"line": where, "reason": {"type": "string", "maxLength": 300}},
        "required": ["line", "reason"],
    }
    findings = {"type": "array", "items": remark, "maxItems": FINDINGS_AT_ONCE}
    return {
        "type": "object",
        "properties": {"verdict": {"enum": ["approve", "reject"]}, "findings": findings},
        "required": ["verdict", "findings"],
    }
