"""Why a run went badly, by rules. They are listed from the deepest cause to the shallowest."""

from collections import Counter
from collections.abc import Callable, Iterator

from ruchat.agent.tools.healing import calls_in
from ruchat.core.data import Frozen
from ruchat.core.events import ModelAnswered, Proposed, TargetsChosen
from ruchat.core.result import Result
from ruchat.core.work import Candidate, Refusal
from ruchat.runs.history import RunRecord


class Diagnosis(Frozen):
    rule: str
    cause: str
    remedy: str


Findings = Iterator[tuple[str, str]]  # causes with their remedies


def diagnose(record: RunRecord, result: Result) -> list[Diagnosis]:
    return [
        Diagnosis(rule=rule.__name__.lstrip("_"), cause=cause, remedy=remedy)
        for rule in _RULES
        for cause, remedy in rule(record, result)
    ]


def _outcomes(record: RunRecord) -> list[Candidate | Refusal]:
    """Those of sub-teams too."""
    return [each.outcome for each in record.events if isinstance(each, Proposed)]


def _refusals(record: RunRecord, *kinds: str) -> list[Refusal]:
    outcomes = _outcomes(record)
    return [each for each in outcomes if isinstance(each, Refusal) and each.kind in kinds]


def _is_the_environments_fault(record: RunRecord) -> bool:
    context = record.context
    has_stopped = context.status == "error" and bool(context.remedies)
    return has_stopped or bool(context.hints) or (context.status == "failed" and context.held_up is not None)


def _halted(record: RunRecord, result: Result) -> Findings:
    if result.status in ("interrupted", "error") and not record.context.remedies:
        yield f"The run did not finish. {result.reason}", f"Mend that, then: ruchat runs resume {result.run}"


def _broken_test_environment(record: RunRecord, result: Result) -> Findings:
    context = record.context
    failures = [
        *(context.targets or ()),
        *(each for attempt in context.attempts for each in attempt.failures),
    ]
    missing = [each.summary for each in failures if each.kind == "dependency"]
    if _is_the_environments_fault(record):
        said = (result.reason or "The sandbox kept some checks from running.").partition("\n")[0]
        yield f"The environment is at fault, not the model. {said}", " ".join(result.hints)
    elif trouble := [
        *(each for event in record.events if isinstance(event, TargetsChosen) for each in event.broken),
        *missing,
    ]:
        yield (
            f"The test environment is broken: {trouble[0]}",
            "Make the checks run by hand first. Then give their command with --check,"
            " or set `setup` or `link`.",
        )


def _window_too_small(record: RunRecord, result: Result) -> Findings:
    said = [result.reason or "", *result.warnings, *(each.message for each in _refusals(record, "too_large"))]
    servers_way = record.context.spec.actors["Worker"].profile.window_hint
    if complaints := [text for text in said if "window" in text]:
        yield (
            f"The model's window is too small. {complaints[0]}",
            servers_way or "Raise options.num_ctx, or narrow the goal.",
        )
    elif (count := len(_refusals(record, "cut_off"))) > 1:
        yield (
            f"The window or the limit on a reply was too small: {count} replies were cut off.",
            servers_way or "Raise options.num_ctx and options.num_predict, or ask for a smaller change.",
        )


def _edits_never_matched(record: RunRecord, result: Result) -> Findings:
    refused = _refusals(record, "no_match", "ambiguous", "no_edit", "elided", "syntax")
    if refused and 2 * len(refused) >= len(_outcomes(record)) and not record.context.best:
        yield (
            f"{len(refused)} of {len(_outcomes(record))} edits never matched the files,"
            " or could not be used."
            f" The last: {refused[-1].message.partition(chr(10))[0]}",
            'Run `ruchat model calibrate`, or set technique.edit_form = "definitions".',
        )


def _repeated_replies(record: RunRecord, result: Result) -> Findings:
    asked = (
        each for each in record.events if isinstance(each, ModelAnswered) and each.request.role == "Worker"
    )
    texts = (each.reply.text.strip() for each in asked if each.reply and not calls_in(each.reply))
    times = max(Counter(texts).values(), default=0)
    times = max(times, len(_refusals(record, "repeated", "unchanged")) + 1)
    if times > 1 and (times > 2 or not record.context.best):
        yield (
            f"The model repeated itself: {times} replies brought the same code.",
            "Say in the goal what is wrong, give an example,"
            " raise options.temperature, or use a larger model.",
        )


def _unhelpful_critic(record: RunRecord, result: Result) -> Findings:
    sound = (each for each in record.context.attempts if each.passed and not each.doubt)
    reviews = [review for attempt in sound for review in attempt.reviews]
    for critic in dict.fromkeys(review.critic for review in reviews):
        verdicts = [review.verdict for review in reviews if review.critic == critic]
        if "approve" not in verdicts:
            how = "gave no readable verdict on" if "reject" not in verdicts else "rejected"
            yield (
                f"The critic {critic} {how} every change that passed its checks ({len(verdicts)} of them).",
                "If its reasons are wrong, run `ruchat model calibrate`,"
                " give it another model, or use --team solo.",
            )


def _off_the_goal(record: RunRecord, result: Result) -> Findings:
    if result.status == "failed" and (attempt := record.context.off_the_goal):
        yield (
            f"A change broke no check, but missed the goal. {attempt.failures[0].summary}",
            f"Quote a call that goes wrong, or take the change: ruchat apply {result.run} --anyway",
        )


def _wrong_scope(record: RunRecord, result: Result) -> Findings:
    if result.status == "failed" and (refused := _refusals(record, "out_of_scope")):
        yield (
            f"The model wanted to edit outside the plan. {refused[-1].message}",
            "Name the files with --file.",
        )


def _limit_reached(record: RunRecord, result: Result) -> Findings:
    if result.limit_reached and record.context.budget_spent:
        yield (
            (result.reason or "").partition("\n")[0],
            f"Raise that limit: `ruchat runs resume {result.run} --help` lists them.",
        )


def _no_fix_found(record: RunRecord, result: Result) -> Findings:
    if result.status == "failed" and not result.findings and not _is_the_environments_fault(record):
        yield (
            f"No change was delivered. {(result.reason or '').partition(chr(10))[0]}",
            "Name the function and what it should do, or use a larger model.",
        )


def _nothing_proves_it(record: RunRecord, result: Result) -> Findings:
    if result.status == "committed" and result.evidence != "fixed":
        yield (
            "No check shows that the goal was met.",
            "Read the diff. Next time, give a failing test or an example.",
        )


_RULES: tuple[Callable[[RunRecord, Result], Findings], ...] = (
    _halted,
    _broken_test_environment,
    _window_too_small,
    _off_the_goal,
    _edits_never_matched,
    _repeated_replies,
    _unhelpful_critic,
    _wrong_scope,
    _limit_reached,
    _no_fix_found,
    _nothing_proves_it,
)
