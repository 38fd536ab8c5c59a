import pytest

from tests.support.agent import FIX, run_agent
from tests.support.checkouts import commit, install_hook
from tests.support.repos import git

CHATTY = "User reported this on the tracker, can you fix it? add is wrong"


def subject_of(repo, goal=CHATTY, order=None, **replies):
    result = run_agent(repo, {"Worker": [FIX], **replies}, goal=goal, order=order, no_check=True).result
    return git(repo, "log", "-1", "--format=%s", result.commit)


@pytest.mark.parametrize(
    ("goal", "history", "subject"),
    [
        (CHATTY, [], "Fix add in calc.py"),
        ("make the tests pass", [], "Fix add in calc.py"),
        ("make add return the sum.", [], "Make add return the sum"),
        (
            CHATTY,
            ["feat(calc): add double", "docs: say more", "fix: trim"],
            "fix(calc): correct add in calc.py",
        ),
        (CHATTY, ["calc: add double", "other: greet", "calc: tidy"], "calc: fix add in calc.py"),
        (CHATTY, ["Add double.", "Greet.", "Tidy."], "Fix add in calc.py."),
    ],
)
def test_the_subject_describes_the_change_as_the_history_does(calc, goal, history, subject):
    for number, message in enumerate(history):
        commit(calc, {"notes.txt": str(number)}, message)
    assert subject_of(calc, goal) == subject


def test_a_model_or_the_user_may_word_it(calc):
    assert subject_of(calc, Subject=[{"subject": "Return the\nsum from add"}]) == "Return the sum from add"
    assert subject_of(calc, order={"message": "#12 my own words"}) == "#12 my own words"


@pytest.mark.parametrize(
    ("pattern", "replies", "subject"),
    [
        ("^fix: ", [], "fix: correct add in calc.py"),
        ("^SHOP-[0-9]* ", [], "SHOP-7 Fix add in calc.py"),
        ("^Bugfix/", [{"subject": "Sum"}, {"subject": "Bugfix/ sum"}], "Bugfix/ sum"),
    ],
)
def test_a_complaint_about_the_message_mends_the_message(calc, pattern, replies, subject):
    install_hook(calc, f'head -1 "$1" | grep -q "{pattern}"', "commit-msg")
    assert subject_of(calc, f"SHOP-7 {CHATTY}", Subject=replies) == subject


def test_a_message_that_cannot_be_mended_costs_no_new_code(calc):
    install_hook(calc, "echo Say please; exit 1", "commit-msg")
    run = run_agent(calc, {"Worker": [FIX, FIX]}, no_check=True)
    assert run.result.status == "failed" and "Say please" in run.result.reason
    assert len(run.seen_by("Worker")) == 1 and "--message" in run.result.hints[-1]
