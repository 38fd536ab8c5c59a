"""The thread that ends in a run, as a follow-up is told it."""

from collections.abc import Iterator

from ruchat.core.context import Context
from ruchat.core.text import clip
from ruchat.core.thread import Exchange
from ruchat.runs.history import History

TEXT_CHARACTERS = 4_000
NOTE_CHARACTERS = 600
MOST_OBJECTIONS = 8
DIFFS_KEPT = 8
_OF_GIT = {"run", "files", "is_goal", "commit", "branch", "is_applied", "is_undone"}


def exchanges_until(history: History, context: Context) -> tuple[Exchange, ...]:
    """Oldest first, and as they stand today. Each run stores its thread, so one journal is read."""
    before = context.spec.predecessor
    if before is None:
        return (exchange_of(context),)
    if not before.exchanges:  # an earlier version began that run
        return (*exchanges_until(history, history.recorded(before.run).root), exchange_of(context))
    summarized = context.recap.summarized if context.recap else before.summarized
    earlier = []
    for number, exchange in enumerate(before.exchanges):
        if number < summarized:
            exchange = Exchange(**exchange.model_dump(include=_OF_GIT))
        changes: dict[str, object] = {"diff": ""} if number < len(before.exchanges) - DIFFS_KEPT else {}
        if exchange.is_goal and (listed := history.journal.listed(exchange.run)):
            changes |= {"is_applied": listed.result.applied is not None, "is_undone": listed.result.undone}
        earlier.append(exchange.model_copy(update=changes))
    return (*earlier, exchange_of(context))


def exchange_of(context: Context) -> Exchange:
    spec, delivery = context.spec, context.delivery
    best = context.best if delivery else None
    candidate = context.kept_candidate
    answer = context.answer.text if context.answer and not spec.team.commits else ""
    objections = best.objections if best else tuple(each.text for each in context.findings)
    is_fruitless = not (delivery or answer or context.inspected or context.applied)
    answers = {said for _, said in context.consultations}
    remarks = (
        *(f"You asked: {question}\nUser: {said}" for question, said in context.consultations),
        *(f"User: {text}" for text in context.guidance if text not in answers),
    )
    return Exchange(
        run=spec.id,
        request=clip(spec.request or spec.goal, TEXT_CHARACTERS),
        attached=clip(spec.imputations.context, NOTE_CHARACTERS),
        remarks=tuple(clip(each, NOTE_CHARACTERS) for each in remarks),
        answer=clip(answer, TEXT_CHARACTERS),
        objections=tuple(clip(each, NOTE_CHARACTERS) for each in objections[:MOST_OBJECTIONS]),
        failure=clip(context.reason or "It was interrupted.", NOTE_CHARACTERS) * is_fruitless,
        diff=clip(candidate.diff, TEXT_CHARACTERS) if candidate and delivery else "",
        files=delivery.files if delivery else (),
        leads=tuple(clip(each, TEXT_CHARACTERS) for each in _leads(context) if each),
        is_goal=spec.team.commits,
        commit=delivery.commit if delivery else None,
        branch=delivery.branch if delivery else None,
        is_applied=context.applied is not None,
        is_undone=context.is_undone,
    )


def _leads(context: Context) -> Iterator[str]:
    request = context.spec.request or context.spec.goal
    yield " ".join(f"{each.file}:{each.line}" for each in context.findings)
    if context.answer and not context.spec.team.commits:
        yield " ".join([*context.answer.citations, request])
        yield context.answer.text
    elif context.delivery and (candidate := context.kept_candidate):
        names = (f"`{label.rpartition(':')[2]}`" for label in candidate.symbols)
        yield " ".join([*(f"`{path}`" for path in candidate.files), *names])
    else:
        yield request
    yield context.recap.referent if context.recap else ""
    yield "".join(context.answer.sources[:1]) if context.answer else ""
