"""A run as a program sees it, through the names that ruchat exports."""

import asyncio

import pytest

import ruchat
from ruchat import Breakpoint, JournalEntry, LiveText, Order, Pending, RuchatError, Session
from tests.support.agent import FIX, GOAL, cli, edit, recorded, returning, script
from tests.support.repos import git

CHECK = {"check": "grep -q 'a + b\\|b + a' calc.py"}


def order(repo, *replies, **more):
    return Order(goal=GOAL, repo=repo, settings=CHECK, replies=script(repo, {"Worker": replies}), **more)


def following(wanted, react=lambda session, update: None, **options):
    async def follow():
        async with Session.start(wanted, **options) as session:
            updates = []
            async for update in session.events():
                updates.append(update)
                react(session, update)
            return updates, await session.result()

    return asyncio.run(follow())


def test_the_stream_is_the_journal_and_the_live_text(calc, slow_model):
    slow_model.go.set()
    updates, result = following(Order(goal=GOAL, repo=calc, settings=CHECK))
    entries = [each for each in updates if isinstance(each, JournalEntry)]
    written = "".join(each.text for each in updates if isinstance(each, LiveText) and each.role == "Worker")

    assert result.status == "committed" and "a + b" in written
    assert [each.event for each in entries] == recorded(calc, result).events
    assert [each.as_json()["seq"] for each in entries] == list(range(1, len(entries) + 1))


def test_answers_keep_one_stream_going(calc):
    def react(session, update):
        if isinstance(update, Pending):
            session.answer("a + b" in update.text, "a comes first")

    updates, result = following(order(calc, returning("b + a"), FIX, approve=True), react)
    assert sum(isinstance(each, Pending) for each in updates) == 2
    assert "a + b" in git(calc, "show", f"{result.commit}:calc.py")


def test_a_question_that_nobody_answers_leaves_the_run_waiting(calc):
    updates, result = following(order(calc, FIX, approve=True))
    assert result.status == "waiting" and updates[-1] == result.pending
    assert asyncio.run(Session(calc, result.run).result()).pending == result.pending


def test_an_answer_holds_only_for_what_was_seen(calc):
    def react(session, update):
        if isinstance(update, Pending):
            cli(calc, "runs", "deny", "--reason", "a comes first")
            session.answer(True)

    with pytest.raises(RuchatError, match="something else"):
        following(order(calc, returning("b + a"), FIX, approve=True), react)


def test_what_is_told_at_once_reaches_the_worker(calc):
    async def tell():
        async with Session.start(order(calc, FIX), breaks=["scoper"]) as session:
            await session.tell("mind the gap")
            async for update in session.events():
                if isinstance(update, Breakpoint):
                    update.choose("continue")
            return await session.result()

    assert "mind the gap" in recorded(calc, asyncio.run(tell())).seen_by("Worker")[0]


def test_a_breakpoint_with_no_choice_pauses_the_run(calc):
    updates, result = following(order(calc, FIX), breaks=["worker"])
    [stood] = [each for each in updates if isinstance(each, Breakpoint)]
    assert (result.status, stood.request.role, result.usage.calls) == ("paused", "Worker", 0)


def test_a_cancelled_run_is_interrupted_and_resumes(calc, slow_model):
    async def cancel_and_resume():
        session = Session.start(Order(goal=GOAL, repo=calc, settings=CHECK))
        await asyncio.to_thread(slow_model.asked.wait, 60)
        with pytest.raises(RuchatError, match="still at work"):
            session.resume()
        session.cancel()
        first = await session.result()
        slow_model.go.set()
        session.resume()
        return first.status, (await session.result()).status

    assert asyncio.run(cancel_and_resume()) == ("interrupted", "committed")


def test_cancelling_the_task_of_a_run_waits_until_it_has_halted(calc, slow_model):
    async def cancel():
        task = asyncio.create_task(ruchat.run(Order(goal=GOAL, repo=calc, settings=CHECK)))
        await asyncio.to_thread(slow_model.asked.wait, 60)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        return await Session(calc).result()

    assert asyncio.run(cancel()).reason == "The run was interrupted."


def test_a_follow_up_adds_to_the_branch(calc):
    async def twice():
        first = Session.start(order(calc, FIX))
        result = await first.result()
        script(calc, {"Worker": [edit("calc.py", "    return a * 2", "    return a + a")]})
        return result, await first.continue_with("Make double in calc.py add").result()

    first, second = asyncio.run(twice())
    assert (second.branch, second.continues) == (first.branch, first.run)
    assert git(calc, "rev-parse", f"{second.commit}^") == first.commit


def test_the_callers_loop_goes_on_while_git_is_busy(calc):
    """Git waits for the caller's loop here, so a run that blocked that loop would get no files."""
    busy, released = calc.parent / "busy", calc.parent / "released"
    wait = f"for _ in $(seq 600); do [ -f {released} ] && exit 0; sleep 0.05; done"
    filtering = f"touch {busy}; ({wait}; exit 1) && cat"
    git(calc, "config", "filter.media.smudge", filtering)
    git(calc, "config", "filter.media.clean", "cat")
    git(calc, "config", "filter.media.required", "true")
    (calc / ".git/info/attributes").write_text("calc.py filter=media\n")

    async def release_it():
        running = asyncio.create_task(ruchat.run(order(calc, FIX)))
        while not (busy.exists() or running.done()):
            await asyncio.sleep(0.01)
        released.touch()
        return await running

    assert asyncio.run(release_it()).status == "committed" and busy.exists()


def test_a_run_that_cannot_start_raises(tmp_path):
    with pytest.raises(RuchatError, match="repository"):
        following(Order(goal=GOAL, repo=tmp_path))
