"""What messages and slash commands do to a thread, whoever shows it."""

import asyncio

import pytest

from ruchat.config.settings import cache_dir
from ruchat.core.errors import RuchatError
from ruchat.runs.order import Order
from ruchat.runs.slash import COMMANDS, is_question, respond
from ruchat.runs.thread import Thread
from tests.support.agent import CALC, FIX, GOAL, edit, free_port, recorded, returning, run_agent, script
from tests.support.fake_ollama import piece
from tests.support.repos import git, write
from tests.support.running import hanging
from tests.support.serving import prompt

GREET = edit("other.py", "    return 'hi'", "    return 'hello'")


async def ignore(update):
    pass


def thread_in(repo, **settings):
    return Thread(Order(repo=repo, settings={"team": "solo", "no_check": True, **settings}))


def say(thread, *messages):
    """What came of the last."""

    async def talk():
        try:
            return [await respond(thread, each, ignore) for each in messages][-1]
        finally:
            await thread.rest()

    return asyncio.run(talk())


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("is add right?", True),
        ("where are retries handled", True),
        ("Explain this:\nTraceback ...", True),
        ("pasted\ntext\nwhat is wrong here?", True),
        ("could you explain add?", True),
        ("Can you fix add?", False),
        ("hey, add gives -1 for 2 and 3. Could you have a look?", False),
        ("which() misses folders", False),
        ("When the list is empty, return 0", False),
        ("no, the other way", False),
    ],
)
def test_a_question_is_told_from_a_goal(text, expected):
    assert is_question(text) == expected


def test_ask_and_do_settle_it(calc, model):
    model.replies += ["It subtracts.", FIX]
    thread = thread_in(calc)
    assert say(thread, "/ask tell me of add").status == "answered"
    assert say(thread, "/do why not let add add?").status == "committed"


def test_a_mention_is_spelt_as_code_and_pasted_code_stays(calc):
    write(calc, {"src/deep.py": "class Cart:\n    def total(self):\n        return 0\n"})
    kept = " @property me@add.org\n@add\ndef f(): ...\n```\n @add\n```"
    spelt = thread_in(calc).names().spelt_as_code(f"@add, @src/deep.py (@Cart.total) @deep.py.{kept}")
    assert spelt == f"`add`, `src/deep.py` (`Cart.total`) `deep.py`.{kept}"


def test_the_checks_of_the_new_files_are_ready_before_the_next_goal(calc, model):
    model.replies += [FIX, GREET]
    thread, remembered = thread_in(calc, no_check=False, check=["true"]), []

    async def count(update):
        if update.kind in ("run_started", "targets_chosen"):
            remembered.append(len(list(cache_dir().glob("baselines/*"))))

    async def talk():
        await respond(thread, GOAL, count)
        await asyncio.wait(asyncio.all_tasks() - {asyncio.current_task()})
        await respond(thread, "Make greet say hello", count)
        await thread.rest()

    asyncio.run(talk())
    cold, first, warm, second = remembered
    assert cold < first < warm == second


def test_check_review_and_diff_see_the_change_and_the_users_edits(calc, model):
    model.replies += [FIX]
    thread = thread_in(calc, no_check=False)
    failing = say(thread, "/check")
    assert failing.is_bad and "1 pass, 1 fail" in failing.text and "test_add" in failing.text
    say(thread, GOAL)
    write(calc, {"test_mine.py": "def test_mine():\n    assert True\n"})
    assert say(thread, "/check").text == "pytest: passed, 3 pass, 0 fail"
    assert say(thread, "/review").reviewed == ("calc.py", "test_mine.py")
    diff = say(thread, "/diff").diff
    assert "+    return a + b" in diff and "test_mine" not in diff
    assert "no change that your checkout lacks" in say(thread, "/apply", "/diff").text


def test_undo_goes_back_a_change_at_a_time(calc, model):
    model.replies += [FIX, GREET]
    thread = thread_in(calc)
    said = say(thread, GOAL, "/apply", "Make greet say hello", "/undo").text
    assert "is dropped" in said and "The change before it stays" in said
    assert "already holds" in say(thread, "/apply").text
    assert "is undone" in say(thread, "/undo").text and (calc / "calc.py").read_text() == CALC
    with pytest.raises(RuchatError, match="no change to undo"):
        say(thread, "/undo")
    assert "hello" not in (calc / "other.py").read_text()


def test_a_conflict_changes_nothing_and_the_diff_is_still_shown(calc, model):
    model.replies += [FIX]
    say(thread := thread_in(calc), GOAL)
    write(calc, {"calc.py": (mine := CALC.replace("a - b", "a * b"))})
    with pytest.raises(RuchatError, match="conflicts with your own work"):
        say(thread, "/apply")
    assert (calc / "calc.py").read_text() == mine and "+    return a + b" in say(thread, "/diff").diff


def test_model_team_and_file_hold_for_the_next_goals(calc, model):
    model.replies += ["    return a + b\n```"]
    thread = thread_in(calc)
    assert "qwen2.5-coder:7b. Installed: qwen2.5-coder:7b, tiny-coder:1.5b" in say(thread, "/model").text
    assert "is solo. There are: default" in say(thread, "/team").text
    result = say(thread, "/model tiny-coder:1.5b", "/team default", "/file @calc.py", GOAL)
    assert (result.model, result.team, result.status) == ("tiny-coder:1.5b", "default", "committed")
    assert recorded(calc, result).context.spec.files == ("calc.py",)
    assert say(thread, "/file").text == "Any file may change." and not thread.order.files


@pytest.mark.parametrize(
    ("message", "said"),
    [
        ("/model missing", "missing"),
        ("/team sool", "Did you mean 'solo'"),
        ("/file ../out.py", "outside the repository"),
        ("/file .env", "secret"),
        ("/file .git/config", "belongs to git"),
        ("/file 'open", "No closing quotation"),
        ("/ask", "takes a QUESTION"),
        ("/undo that rename", "takes nothing"),
        ("/apply", "no change to apply"),
        ("/resume", "no run yet"),
        ("/review nowhere", "no commit 'nowhere'"),
        ("long " * 5000, "over the limit"),
    ],
    ids=lambda text: text[:20],
)
def test_a_wrong_message_is_refused_and_changes_nothing(calc, model, message, said):
    before = (thread := thread_in(calc)).state
    with pytest.raises(RuchatError, match=said):
        say(thread, message)
    assert thread.state == before


def test_new_forgets_the_thread_and_says_how_to_get_it_back(calc, model):
    model.replies += [FIX, "Nothing."]
    first = say(thread := thread_in(calc), GOAL)
    assert f"--continue {first.run}" in say(thread, "/new").text
    assert say(thread, "What was that?").continues is None and GOAL not in prompt(model.requests[-1])
    again = Thread.ending_in(Order(repo=calc), first.run)
    assert again.state.settings["team"] == "solo" and "is applied" in say(again, "/apply").text


def interrupt(thread, goal):
    async def show(update):
        if update.kind == "reply" and update.role == "Worker":
            work[0].cancel()

    async def talk():
        work.append(asyncio.create_task(respond(thread, goal, show)))
        await asyncio.wait(work)

    work = []
    asyncio.run(talk())


def test_a_run_on_top_of_an_undone_change_is_not_resumed(calc, model):
    model.replies += [FIX, hanging(model, piece("Let me")), GREET]
    say(thread := thread_in(calc), GOAL)
    interrupt(thread, "Make greet say hello")
    with pytest.raises(RuchatError, match="that you have undone"):
        say(thread, "/undo", "/resume")
    say(thread, "Make greet say hello", "/apply")
    assert (calc / "calc.py").read_text() == CALC and "hello" in (calc / "other.py").read_text()


def test_changes_that_a_reset_took_away_are_shown_and_applied_again(calc, model):
    model.replies += [FIX, GREET]
    say(thread := thread_in(calc), GOAL, "Make greet say hello", "/apply")
    git(calc, "reset", "-q", "--hard", "HEAD~2")
    assert all(word in say(thread, "/diff").diff for word in ("a + b", "hello"))
    say(thread, "/apply")
    assert "a + b" in (calc / "calc.py").read_text() and "hello" in (calc / "other.py").read_text()


def test_a_change_that_the_user_reverted_before_the_next_goal_stays_out(calc, model):
    model.replies += [FIX, GREET]
    say(thread := thread_in(calc), GOAL, "/apply")
    git(calc, "revert", "--no-edit", "HEAD")
    say(thread, "Make greet say hello", "/apply")
    assert (calc / "calc.py").read_text() == CALC and "hello" in (calc / "other.py").read_text()


def test_an_interrupted_goal_is_remembered_and_not_pursued(calc, model):
    model.replies += [hanging(model, piece("Let me")), GREET]
    interrupt(thread := thread_in(calc), GOAL)
    first, second = thread.result, say(thread, "Make greet say hello")
    assert (first.status, second.continues, second.goal) == ("interrupted", first.run, "Make greet say hello")
    assert f"User: {GOAL}\nNothing came of it" in prompt(model.requests[-1])


def test_a_missing_server_is_an_error_that_the_thread_outlives(calc, model, monkeypatch):
    model.replies += [FIX]
    thread = thread_in(calc)
    with monkeypatch.context() as patch, pytest.raises(RuchatError, match="Ollama"):
        patch.setenv("OLLAMA_HOST", f"127.0.0.1:{free_port()}")
        say(thread, GOAL)
    assert thread.state.run is None and say(thread, GOAL).status == "committed"


def test_a_gate_takes_yes_or_a_reason(calc):
    write(calc, {".ruchat/teams/gated.toml": 'extends = "default"\ngates = ["Commit"]\n'})
    replies = script(calc, {"Worker": [FIX, returning("b + a")]})
    thread = Thread(Order(repo=calc, settings={"team": "gated", "no_check": True}, replies=replies))
    assert "a + b" in say(thread, GOAL).pending.text
    assert "b + a" in say(thread, "yes, but the other way").pending.text
    assert "b + a" in git(calc, "show", say(thread, "Yes.").commit)


def test_a_run_of_another_command_is_taken_up(calc):
    first = run_agent(calc, {"Worker": [FIX]}, files=["calc.py"], no_check=True).result
    thread = Thread.ending_in(Order(repo=calc), "last")
    assert [each.run for each in thread.transcript()] == [first.run] and thread.state.files == ("calc.py",)
    assert all(f"/{name}" in say(thread, "/help").text for name in COMMANDS)
