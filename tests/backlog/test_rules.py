"""Claims, statuses, the crew and its leases."""

import random
import subprocess
import sys
from collections import Counter
from contextlib import ExitStack

import pytest

from ruchat.backlog.board import Board
from ruchat.backlog.crew import MAX_LOSSES
from ruchat.backlog.posts import ROOM
from ruchat.backlog.records import DenialError
from ruchat.backlog.workers import enrolled
from tests.support.agent import until
from tests.support.boards import add, pass_minutes, task


@pytest.fixture
def acting(calc):
    """Each call is a new command of that member."""
    add(calc, "one", "two")
    with ExitStack() as stack:
        yield lambda name=None: stack.enter_context(Board.open(calc, name))


def room(board):
    return [post.text for post in board.posts.all_in([ROOM])]


def test_an_owner_sets_statuses_in_any_order_and_nobody_else_does(acting):
    assert acting("ann").rules().claim("one").status == "assigned"
    for status in ("ready", "in-progress", "blocked", "ready"):
        assert acting("ANN").rules().set_status("one", status).status == status
    for forbidden in (lambda rules: rules.claim("one"), lambda rules: rules.set_status("one", "blocked")):
        with pytest.raises(DenialError) as denial:
            forbidden(acting("bob").rules())
        assert denial.value.owner == "ann" and denial.value.remedy
    with pytest.raises(DenialError, match="task merge"):
        acting("ann").rules().set_status("one", "merged")


def test_the_lone_user_supervises_until_somebody_does(acting):
    acting("ann").rules().claim("one")
    assert acting().rules().set_status("one", "blocked").owner == "ann"
    acting().crew.register("boss", "supervisor")
    with pytest.raises(DenialError):
        acting().rules().set_status("one", "ready")
    assert acting("boss").rules().set_status("one", "open").owner is None


def test_the_next_task_waits_for_merges_and_shares_no_file(calc, acting):
    add(calc, "later", after=("one",))
    add(calc, "left", "right", files=("a.py",))
    add(calc, "apart", files=("b.py",))
    rules = acting().rules()
    assert [each.slug for each in iter(rules.claim_next, None)] == ["one", "two", "left", "apart"]
    rules.set_status("left", "ready")
    rules.set_status("one", "ready")
    assert [each.slug for each in iter(rules.claim_next, None)] == ["right"]
    rules.mark_merged(task(calc, "one"), "")
    assert rules.claim_next().slug == "later"


def test_a_claim_goes_stale_and_any_command_renews_it(calc, acting):
    acting("ann").rules().claim("one")
    pass_minutes(calc, 61, "ann")
    assert task(calc, "one").stale and task(calc, "one").owner == "ann"
    acting("ann")
    assert not task(calc, "one").stale


def test_eviction_frees_the_name_the_slot_and_the_tasks(calc, acting):
    ann = acting().crew.register("ann", "supervisor")
    old = acting("ann").rules()
    old.set_status(old.claim("one").slug, "in-progress", branch="task/one")
    old.set_status(old.claim("two").slug, "ready")
    pass_minutes(calc, 121, "ann")
    board = acting("bob")
    assert (task(calc, "one").status, task(calc, "one").branch) == ("open", "task/one")
    assert task(calc, "two").status == "ready" and board.crew.supervisor() is None
    assert "ann was evicted" in room(board)[-1] and "one" in room(board)[-1]
    assert board.crew.register("ann", "member").id != ann.id
    assert acting("ann").rules().claim("one").claim == 2
    for late in (old, acting("ann").rules()):
        with pytest.raises(DenialError):
            late.set_status("one", "ready", claim=1)


def test_a_lone_user_loses_nothing_overnight(calc, acting):
    board = acting()
    board.rules().claim("one")
    pass_minutes(calc, 900, board.me.name)
    assert task(calc, "one").status == "assigned"


def test_a_handoff_needs_the_supervisor_or_an_expired_lease_and_the_role(calc, acting):
    for name, role in (("ann", "supervisor"), ("bob", "supervisor"), ("cy", "member")):
        acting().crew.register(name, role)

    def hand_off(giver, successor):
        board = acting(giver)
        return board.crew.hand_off(board.me, successor).name

    for giver, successor in (("bob", "bob"), ("ann", "cy"), ("ann", "nobody")):
        with pytest.raises(DenialError):
            hand_off(giver, successor)
    assert hand_off("ann", "bob") == "bob"
    pass_minutes(calc, 61, "bob")
    assert hand_off("cy", "ann") == acting().crew.supervisor().name == "ann"


def test_a_new_name_keeps_everything_and_leaving_keeps_nothing(calc, acting):
    ann = acting("ann")
    ann.rules().claim("one")
    ann.post("Mine.", None, None)
    acting("bob").post("Psst.", None, "ann")
    with pytest.raises(DenialError, match="taken"):
        ann.crew.rename(ann.me, "Bob")
    assert ann.crew.rename(ann.me, "anna").id == ann.me.id and task(calc, "one").owner == "anna"
    said = [(post.sender, post.text) for post in acting("anna").read(None, again=False, patience=0)]
    assert ("anna", "Mine.") in said and ("bob", "Psst.") in said
    assert ann.crew.remove(ann.me, "has left") == ["one"]
    assert "Psst." not in [post.text for post in acting("anna").read(None, again=True, patience=0)]


def test_each_channel_has_its_own_lasting_cursor(acting):
    def news(name, slug=None):
        return [post.text for post in acting(name).read(slug, again=False, patience=0)]

    assert not news("bob")
    for text, slug, to in (("All", None, None), ("Thread", "one", None), ("Direct", None, "bob")):
        acting("ann").post(text, slug, to)
    assert (news("bob"), news("bob"), news("cy")) == (["All", "Direct"], [], ["All"])
    assert (news("bob", "one"), news("bob", "one")) == (["Thread"], [])


def test_a_task_that_ends_every_worker_is_given_up(calc, acting):
    for _ in range(MAX_LOSSES):
        board = acting()
        with enrolled(board) as (id, _claim):
            board.rules(id).claim("one")
    assert task(calc, "one").status == "blocked"


def test_eight_workers_race_and_some_are_killed(calc, request):
    slugs = [f"t{number}" for number in range(160)]
    add(calc, *slugs)

    def worker(number):
        program = [sys.executable, "-m", "tests.support.boards", calc, f"racer-{number}"]
        return subprocess.Popen(program, cwd=request.config.rootpath)

    chance, racers = random.Random(1), [worker(number) for number in range(8)]
    with Board.open(calc) as board:
        for number, finished in enumerate(range(20, 120, 25), start=8):
            until(lambda finished=finished: board.tasks.counts().get("ready", 0) >= finished)
            victim = racers.pop(chance.randrange(4))  # one of the older, which surely works by now
            victim.kill()
            victim.wait()
            racers.append(worker(number))
        assert [each.wait(120) for each in racers] == [0] * 8
        posts = board.posts.of_workers()
        assert board.tasks.counts() == {"ready": 160}
    assert Counter(post.task for post in posts if post.text.startswith("Now ready")) == Counter(slugs)
    assert any("Its worker is gone" in post.text for post in posts)
