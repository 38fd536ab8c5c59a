"""The Worker's loop: one draft, one dialogue."""

import asyncio
import itertools
import json

import pytest

from ruchat.core.errors import StorageError
from ruchat.core.events import Judged, ModelAnswered, Noted, Planned, ToolRan
from ruchat.runs.replay import replay
from tests.runs.test_resume import failing_appends
from tests.support.agent import APPROVE, CALC, FIX, PROJECT, edit, reject, run_agent
from tests.support.calls import FINISH, MEND, SPOIL, call, replace, together
from tests.support.repos import git, make_repo, write
from tests.support.running import denied, resumed

CHECK = "grep -q 'a + b' calc.py"
GREET = replace("other.py", "'hi'", "'yo'")


def work(repo, *replies, others=(), **options):
    return run_agent(repo, {"Worker": replies, **dict(others)}, **options)


def quickly(repo, *replies, **options):
    return work(repo, *replies, check=CHECK, **options)


def committed(repo, run, path="calc.py"):
    return git(repo, "show", f"{run.result.commit}:{path}")


def requests(run):
    return [each.request for each in run.of(ModelAnswered) if each.request.role == "Worker"]


def told(run):
    """The last message of each request."""
    return [request.messages[-1].content for request in requests(run)]


def test_it_edits_tests_and_edits_again_and_the_dialogue_only_grows(calc):
    tests = call("run_checks", tests="test_add")
    run = work(calc, SPOIL, tests, replace("calc.py", "a * b", "a + b"), call("run_checks"), FINISH)

    assert (run.result.evidence, len(run.of(Judged))) == ("fixed", 1)
    assert "assert 6 == 5" in told(run)[2] and "2 pass, 0 fail" in told(run)[4]
    for before, after in itertools.pairwise(requests(run)):
        assert after.messages[: len(before.messages)] == before.messages
    assert (calc / "calc.py").read_text() == CALC


def test_a_refused_edit_costs_only_itself_and_holds_back_the_finish(calc):
    misquoted = replace("calc.py", "return a -- b", "return a + b")
    run = quickly(calc, together(GREET, misquoted, FINISH), together(MEND, FINISH))

    assert "return a - b" in requests(run)[1].messages[-2].content and "Not done" in told(run)[1]
    assert run.result.files == ("calc.py", "other.py") and len(run.of(Judged)) == 1


def test_an_edit_that_breaks_the_syntax_is_refused_at_once(calc):
    run = quickly(calc, replace("calc.py", "a - b", "(a + b"), MEND)
    assert "does not parse" in told(run)[1] and run.result.evidence == "fixed"


def test_failed_checks_and_objections_return_to_the_draft(calc):
    critic = {"Critic_0": [reject("greet is left"), APPROVE]}
    again = replace("calc.py", "a * b", "a + b")
    run = quickly(calc, SPOIL, FINISH, again, FINISH, GREET, FINISH, others=critic)

    assert "checks fail" in told(run)[2] and "greet is left" in told(run)[4]
    assert run.result.files == ("calc.py", "other.py") and run.result.objections == ()
    assert "greet is left\nIts author now says: Done." in run.seen_by("Critic_0")[1]
    assert not run.seen_by("Architect") and requests(run)[-1].messages[1] == requests(run)[0].messages[1]


def test_it_may_stand_by_a_change_that_a_critic_dislikes(calc):
    run = quickly(calc, MEND, FINISH, FINISH, GREET, others={"Critic_0": [reject("hmm")]})
    assert (run.result.files, run.result.objections) == (("calc.py",), ("correctness: hmm",))


def test_the_version_that_it_goes_back_to_is_the_one_that_lands(calc):
    back = replace("other.py", "'yo'", "'hi'")
    objections = {"Critic_0": [reject("hmm"), APPROVE], "Critic_1": [APPROVE, reject("worse")]}
    run = quickly(calc, MEND, FINISH, GREET, FINISH, back, FINISH, others=objections)
    assert run.result.files == ("calc.py",) and run.result.status == "committed"


def test_a_denial_of_a_stalled_draft_is_still_put_to_the_worker(calc):
    quickly(calc, MEND, *[call("nonsense")] * 5, GREET, FINISH, order={"approve": True})
    assert denied(calc, "greet must change too").result.files == ("calc.py", "other.py")


@pytest.mark.parametrize(
    "slip",
    [
        "",
        "<think>Now greet.</think>",
        "<function=edit_file>\n<parameter=path>other.py</parameter>",
        "--- a/other.py\n+++ b/other.py\n@@ -2 +2 @@\n-    return 'hello'\n+    return 'yo'\n",
        "new.py\n```python\ndef broken(:\n```",
    ],
)
def test_a_slip_is_not_taken_for_the_end(calc, slip):
    assert quickly(calc, MEND, slip, GREET, FINISH).result.files == ("calc.py", "other.py")


def test_a_quoted_addition_is_not_made_twice(calc):
    line = "def greet():"
    quoted = edit("other.py", line, f"{line}\n    print('called')")
    run = quickly(
        calc, MEND, replace("other.py", line, f"{line}\n    print('called')"), f"I did this:\n{quoted}"
    )
    assert committed(calc, run, "other.py").count("called") == 1


def test_a_denial_returns_to_the_draft(calc):
    quickly(calc, MEND, FINISH, FINISH, GREET, FINISH, order={"approve": True})
    run = denied(calc, "greet must change too")
    assert "greet must change too" in told(run)[2] and "already turned down" in told(run)[3]
    assert run.result.files == ("calc.py", "other.py")


def test_the_plan_is_advice_and_the_fence_is_law(calc):
    news = call("write_file", path="CHANGES.md", content="Fixed add.\n")
    free, fenced = (quickly(calc, together(MEND, news), FINISH, files=files) for files in ((), ["calc.py"]))

    assert free.result.files == ("CHANGES.md", "calc.py") and len(free.of(Planned)) == 1
    assert any("CHANGES.md" in each.text for each in free.of(Noted))
    assert fenced.result.files == ("calc.py",) and "Refused" in told(fenced)[1]


@pytest.mark.parametrize(
    "written",
    [
        call("write_file", path="../out.py", content="x = 1\n"),
        call("write_file", path=".git/config", content="x\n"),
        call("write_file", path=".env", content="A=1\n"),
        call("move_file", path=".env", to="shown.txt"),
        call("move_file", path="other.py", to="../other.py"),
        call("move_file", path="other.py", to="calc.py"),
        call("delete_file", path="."),
        call("delete_file", path="nothing.py"),
    ],
)
def test_what_is_off_limits_stays_so(calc, written):
    write(calc, {".env": "TOKEN=1"})
    run = quickly(calc, written, MEND)
    assert told(run)[1].startswith("Refused") and run.result.files == ("calc.py",)


def test_a_rename_can_span_edits_and_is_held_back_while_the_old_name_is_used(calc):
    rename = replace("calc.py", "def double", "def twice")
    users = [
        replace("test_calc.py", "add, double", "add, twice"),
        replace("test_calc.py", "double(4)", "twice(4)"),
    ]
    run = work(calc, together(MEND, rename), FINISH, together(*users), FINISH)

    assert "test_calc.py" in told(run)[2] and "double" in told(run)[2]
    assert run.result.evidence == "fixed" and "def twice" in committed(calc, run)


def test_files_and_definitions_move_with_their_users(calc):
    moves = [
        call("move_file", path="calc.py", to="sums.py"),
        call("move_definition", path="sums.py", name="double", to="other.py"),
        call("rename_definition", path="other.py", name="double", to="twice"),
    ]
    run = work(calc, MEND, *moves, FINISH, goal="Fix add, and tidy the modules")

    assert run.result.status == "committed" and "def twice" in committed(calc, run, "other.py")
    assert "from sums import add" in committed(calc, run, "test_calc.py")


def test_a_folder_is_deleted_whole_past_the_size_caps(tmp_path):
    samples = {f"samples/old/part{n}.py": f"def part{n}():\n    return {n}\n" for n in range(30)}
    repo = make_repo(tmp_path / "repo", {"calc.py": CALC, **samples})
    run = work(repo, call("delete_file", path="samples/old/"), FINISH, goal="delete samples/old")
    assert set(run.result.files) == set(samples) and run.result.status == "committed"


def test_a_repeated_call_is_not_run_again_until_the_draft_changes(calc):
    read = call("read_file", path="calc.py")
    run = quickly(calc, read, read, MEND, read)

    assert "result is above" in told(run)[2] and "a + b" in told(run)[4]
    assert sum(each.tool == "read_file" for each in run.of(ToolRan)) == 2


def test_a_worker_that_goes_in_circles_loses_its_draft_and_starts_again(calc):
    run = quickly(calc, SPOIL, *[FINISH] * 6, FIX)
    assert "no progress" in run.context.attempts[1].complaint and len(requests(run)[-1].messages) == 2
    assert run.result.evidence == "fixed"


@pytest.mark.parametrize(
    "closing",
    [
        "Done:\n```python\ndef add(a, b):\n    ...\n```",
        "You can try it with `demo.py`:\n```python\nprint(1)\n```",
        "**calc.py**\n```python\ndef add(a, b):\n    return a + b\n# ... rest unchanged\n```",
        "Done:\n```diff\n-    return a - b\n+    return a + b\n```",
    ],
)
def test_a_closing_reply_is_prose(calc, closing):
    run = quickly(calc, MEND, closing)
    assert committed(calc, run) == CALC.replace("a - b", "a + b").strip()
    assert run.result.files == ("calc.py",) and len(requests(run)) == 2


def test_a_change_in_text_lies_on_the_draft_and_only_it_is_rolled_back(calc):
    run = quickly(calc, GREET, edit("calc.py", "    return a - b", "    return 0"), FIX)
    assert run.result.files == ("calc.py", "other.py") and "rolled back" in told(run)[2]


def test_a_broken_call_is_pointed_out_and_not_taken_for_the_end(calc):
    run = quickly(calc, GREET, together(MEND, '{"tool": "edit_file", "path": "a "b" c"}'), MEND)
    assert "cannot be read" in told(run)[2] and len(run.of(Judged)) == 1


@pytest.mark.parametrize("budget", [{"max_calls": 1}, {"max_tokens": 1}, {"technique": {"turns": 1}}])
def test_when_a_budget_runs_out_the_draft_goes_to_the_checks(calc, budget):
    good, bad = (quickly(calc, first, GREET, **budget).result for first in (MEND, SPOIL))
    assert (good.evidence, good.files, good.usage.calls) == ("fixed", ("calc.py",), 1)
    assert (bad.status, bad.usage.calls) == ("failed", 1)


def test_the_time_budget_keeps_the_edits_of_a_turn_that_it_cuts_short(calc, monkeypatch):
    async def endless(*arguments):
        await asyncio.sleep(600)

    monkeypatch.setattr("ruchat.agent.tools.inspection.Lint.look", endless)
    run = work(calc, together(MEND, call("lint")), no_check=True, max_seconds=5)
    assert run.result.status == "committed" and "a + b" in committed(calc, run)


def test_a_higher_limit_goes_on_with_the_same_draft(calc):
    assert quickly(calc, GREET, MEND, FINISH, max_calls=1).result.limit_reached
    assert resumed(calc, max_calls=9).result.files == ("calc.py", "other.py")


def test_a_dialogue_that_outgrows_the_window_is_folded_and_goes_on(calc):
    write(calc, {f"notes{n}.txt": f"note {n} is a line of text\n" * 100 for n in range(12)})
    reads = [call("read_file", path=f"notes{n}.txt") for n in range(12)]
    run = quickly(
        calc, GREET, *reads, reads[0], MEND, FINISH, technique={"window": 6000, "reply_tokens": 500}
    )

    sizes = [each.reply.prompt_tokens for each in run.of(ModelAnswered) if each.reply]
    assert max(sizes) < 5500 and 1 <= sum(b < a for a, b in itertools.pairwise(sizes)) <= 6
    assert all("Goal: Fix add" in prompt and "yo" in prompt for prompt in run.seen_by("Worker")[1:])
    assert "note 0 is" in told(run)[-2] and run.result.files == ("calc.py", "other.py")


def test_a_run_that_is_cut_off_after_any_event_reaches_the_same_tree(tmp_path, monkeypatch):
    monkeypatch.setenv("RUCHAT_SANDBOX__MODE", "off")  # for speed
    replies = (together(SPOIL, GREET), FINISH, replace("calc.py", "a * b", "a + b"))
    whole = quickly(make_repo(tmp_path / "whole", PROJECT), *replies)
    for kept in itertools.count(10):
        repo = make_repo(tmp_path / f"cut{kept}", PROJECT)
        with monkeypatch.context() as patch:
            failing_appends(patch, lambda number, kept=kept: number >= kept, StorageError("Disk full."))
            if quickly(repo, *replies).context.status == "committed":
                break
        git(repo, "gc", "-q", "--prune=now")
        run = resumed(repo)
        assert run.context.delivery.tree == whole.context.delivery.tree, kept
        assert told(run) == told(whole)
    assert kept > 30


def test_a_loop_replays(calc):
    run = quickly(calc, SPOIL, FINISH, replace("calc.py", "a * b", "a + b"), FINISH)
    replayed = asyncio.run(replay(calc, run.result.run))
    assert replayed.divergence is None and not replayed.changed_prompts


def test_without_a_failing_test_the_scoper_and_the_architect_look_for_the_place(tmp_path):
    files = {"README.md": "# Teh calculator\n", "docs/conf.py": "html_title = 'Calc'\n", "calc.py": CALC}
    repo = make_repo(tmp_path / "repo", files)
    plan = {"summary": "Mend the title.", "steps": [{"file": "README.md", "action": "Teh to The"}]}
    others = {"Architect": [call("grep", pattern="Teh"), json.dumps(plan)]}
    run = work(repo, replace("README.md", "Teh", "The"), others=others, goal="fix typo in README title")

    assert run.seen_by("Scoper") and "README.md:1" in run.seen_by("Architect")[1]
    assert "# Teh calculator" in run.seen_by("Worker")[0] and run.result.files == ("README.md",)


def test_a_goal_that_points_nowhere_is_left_to_the_worker(calc):
    run = work(calc, GREET, goal="Be more casual", no_check=True)
    assert run.result.files == ("other.py",)


def test_only_the_tests_that_a_change_touches_are_listed_and_shown_to_the_critics(tmp_path):
    shop = "LIMIT = 9\n\n\ndef price(text):\n    return int(text) // 2\n"
    tests = (
        "import pytest\nfrom shop import price\n\n\ndef test_negative():\n    assert price('-2') == -1\n\n\n"
        "@pytest.mark.parametrize('kind', ['text'])\ndef test_kinds(kind):\n    assert price('2') == 1\n"
    )
    repo = make_repo(tmp_path / "shop", {"shop.py": shop, "test_shop.py": tests, "pytest.ini": "[pytest]\n"})
    edits = together(
        call("move_definition", path="shop.py", name="LIMIT", to="limits.py"),
        replace(
            "shop.py",
            "return int(text)",
            "if '-' in text:\n        raise ValueError\n    return int(text or 0)",
        ),
        replace(
            "test_shop.py", "assert price('-2') == -1", "with pytest.raises(ValueError):\n        price('-2')"
        ),
    )
    run = work(repo, edits, goal="Move the text limit out, and raise ValueError for negative amounts")

    assert (run.result.reason, run.result.changed_tests) == (None, ("test_shop.py::test_negative",))
    assert "test_shop.py::test_negative" in run.seen_by("Critic_0")[0] and len(run.result.warnings) == 1


def test_a_run_of_the_checks_tells_old_failures_from_news(calc):
    old = "".join(f"def test_old_{n}():\n    assert 'stale' == {n}\n\n\n" for n in range(4))
    write(calc, {"test_old.py": old})
    new = call("write_file", path="test_new.py", content="def test_new():\n    assert 1 + 1 == 2\n")
    opening, report, asked = told(
        work(calc, together(MEND, new, call("run_checks")), call("run_checks", tests="test_old.py"))
    )

    assert "pass now: test_calc.py::test_add." in report and "New, and pass: test_new.py::test_new." in report
    assert "why): test_old.py::test_old_0" in report and "stale" not in report
    assert "test_old_0" in opening and "stale" in asked


def test_a_long_file_of_the_plan_shows_its_top_or_what_is_near_the_goal(calc):
    filler = "".join(f"def test_filler_{n}():\n    assert {n} >= 0\n\n\n" for n in range(2000))
    news = "# Unreleased\n\n" + "".join(f"- Entry {n}\n" for n in range(9000)) + "- Casual greetings\n"
    write(calc, {"NEWS.md": news, "test_big.py": f"import os\n{filler}def test_casual():\n    assert os\n"})
    plan = {"steps": [{"file": "NEWS.md"}, {"file": "test_big.py"}]}
    (prompt,) = work(calc, others={"Architect": [plan]}, goal="Be casual", no_check=True).seen_by("Worker")

    assert "# Unreleased" in prompt and "def test_casual" in prompt


def test_a_crowd_of_old_failures_nearby_does_not_block_a_new_feature(calc):
    old = "".join(f"def test_shout_{n}():\n    assert shout() == {n}\n\n\n" for n in range(10))
    shout = "def greet():\n    return 'hi'\n\n\ndef shout():\n    return greet().upper()\n"
    write(calc, {"other.py": shout, "test_shout.py": f"from other import shout\n\n\n{old}"})
    named = replace("other.py", "def greet():", "def greet(name=''):")

    assert work(calc, named, goal="Add a name option to `greet`").result.evidence == "unbroken"
    assert work(calc, named, goal="Fix `greet`").result.status == "failed"


def test_a_model_that_only_shows_its_code_is_told_that_nothing_changed(calc):
    shown = f"The fix:\n```python\ndef add(a, b):\n    return a + b\n```\nNow test it.\n{call('run_checks')}"
    assert "changes no file" in told(quickly(calc, shown, MEND))[1]
