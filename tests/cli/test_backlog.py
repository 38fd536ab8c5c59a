"""`ruchat task`, `crew` and `work`, as their users run them."""

import json
import subprocess
import threading

import pytest

from tests.support.agent import CALC, FIX, GOAL, as_json, cli, command, edit, free_port, script, until
from tests.support.boards import add, task
from tests.support.fake_ollama import FakeOllama
from tests.support.repos import git, write
from tests.support.serving import APPROVAL, MEDIUM, is_review

GREETING = edit("other.py", "    return 'hi'", "    return 'hello'")


@pytest.fixture
def held(calc, monkeypatch):
    """A server whose Worker answers only once it is released."""
    release = threading.Event()
    write(calc, {"ruchat.toml": "no_check = true"})
    add(calc, "first", "second", goal=GOAL, files=("calc.py",))

    def respond(request):
        return APPROVAL if is_review(request) else FIX if release.wait(60) else ""

    with FakeOllama(respond, [MEDIUM]) as server:
        monkeypatch.setenv("OLLAMA_HOST", server.url)
        server.release = release.set
        yield server
        release.set()
        cli(calc, "work", "kill")


def test_a_lone_user_queues_works_merges_and_tidies(calc):
    cli(calc, "task", "add", GOAL, "--slug", "sum")
    cli(
        calc, "task", "add", "Make greet say hello", "--slug", "hello", "--after", "sum", "--file", "other.py"
    )
    cli(calc, "task", "add", "Make greet shout", "--slug", "stray", "--file", "calc.py")
    scripts = {
        f"{slug}.json": json.dumps({"Worker": [reply]})
        for slug, reply in {"sum": FIX, "hello": GREETING, "stray": GREETING}.items()
    }
    write(calc.parent / "replies", scripts)
    done = cli(calc, "work", "-j", "2", "--replies", calc.parent / "replies")
    assert done.returncode == 1 and "1 ready, 1 blocked; 1 open, waiting for the merge of sum." in done.stdout
    assert "Artifacts: plan, diff" in as_json(calc, "task", "show", "sum")["thread"][-1]["text"]
    assert "other.py" in task(calc, "stray").reason
    assert as_json(calc, "task", "merge", "sum")["status"] == "merged"
    assert as_json(calc, "work", "--merge", "--replies", calc.parent / "replies")["merged"] == 1
    assert git(calc, "rev-list", "--count", "HEAD") == "3" and "hello" in (calc / "other.py").read_text()
    assert as_json(calc, "task", "gc") == {"removed": ["sum", "hello"]}
    assert [each["slug"] for each in as_json(calc, "task", "list")] == ["stray"]


def test_a_denial_names_the_reason_the_owner_and_a_hint(calc):
    add(calc, "one")
    git(calc, "switch", "-qc", "task/one")
    assert as_json(calc, "task", "claim", "--as", "ann")["slug"] == "one"
    assert "* one" in cli(calc, "task", "list").stdout
    done = cli(calc, "task", "set-status", "one", "ready", "--json", env={"RUCHAT_AS": "bob"})
    denial = json.loads(done.stdout)
    assert (done.returncode, denial["status"], denial["owner"]) == (1, "denied", "ann")
    assert denial["reason"] in done.stderr and denial["hint"] in done.stderr
    assert as_json(calc, "task", "gc", "--as", "ann")["status"] == "denied"


def test_a_checklist_adds_nothing_twice(calc):
    write(
        calc,
        {"TODO.md": "- [ ] Caf\xe9 [red]x\r\n- [x] Done\r\n- [ ] Two\r\n- [ ] two.\r\n".encode("utf-8-sig")},
    )
    added = as_json(calc, "task", "add", "--from", "TODO.md")["added"]
    assert [each["goal"] for each in added] == ["Caf\xe9 [red]x", "Two"]
    assert as_json(calc, "task", "add", "--from", "TODO.md") == {"added": [], "known": 3}


def test_failures_with_one_culprit_make_one_task(calc):
    more = "from calc import add\n\ndef test_more():\n    assert add(1, 1) == 2\n"
    write(calc, {"calc.py": CALC.replace("a * 2", "a * 3"), "test_more.py": more})
    added = as_json(calc, "task", "add", "--from-failures")["added"]
    assert sorted(len(each["tests"]) for each in added) == [1, 2]
    assert as_json(calc, "task", "add", "--from-failures") == {"added": [], "known": 2}
    result = as_json(calc, "work", "--replies", script(calc, {"Worker": [FIX]}))
    assert [each["status"] for each in result["tasks"]] == ["ready", "blocked"]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["x", "--after", "absent"], "no task 'absent'"),
        (["x", "--team", "review"], "commits nothing"),
        (["x", "--slug", "a/b"], "no slug"),
        ([], "one of GOAL"),
    ],
)
def test_a_wrong_task_is_refused_at_once(calc, arguments, said):
    done = cli(calc, "task", "add", *arguments)
    assert done.returncode == 2 and said in done.stderr


def test_a_reader_waits_for_a_post(calc):
    cli(calc, "crew", "register", "ann")
    cli(calc, "crew", "read", "--as", "ann")
    with subprocess.Popen(
        command("crew", "read", "--wait", "--as", "ann"), cwd=calc, stdout=subprocess.PIPE, text=True
    ) as reader:
        cli(calc, "crew", "post", "Hello \x1b[2J", "--to", "ann", "--as", "bob")
        assert "[to you] bob: Hello \\x1b[2J" in reader.communicate(timeout=60)[0]
    assert [each["name"] for each in as_json(calc, "crew", "list")] == ["ann", "bob"]
    assert "lease of 60 minutes" in cli(calc, "crew", "protocol").stdout


def test_without_a_server_no_task_is_touched(calc):
    add(calc, "one")
    done = cli(calc, "work", env={"OLLAMA_HOST": f"127.0.0.1:{free_port()}"})
    assert done.returncode == 2 and task(calc, "one").claim == 0


def test_stop_finishes_the_task_in_hand(calc, held):
    [worker] = as_json(calc, "work", "start", "--watch")["workers"]
    until(lambda: held.requests)
    assert as_json(calc, "work", "stop", "--as", "stranger")["status"] == "denied"
    cli(calc, "work", "stop", "first")
    held.release()
    until(lambda: not as_json(calc, "work", "list"))
    assert (task(calc, "first").status, task(calc, "second").status) == ("ready", "open")
    assert "Now ready" in as_json(calc, "work", "log", worker)[-1]["text"]


def test_kill_does_not_and_the_run_goes_on_later(calc, held):
    cli(calc, "work", "start", "first")
    until(lambda: held.requests)
    cli(calc, "work", "kill", "first")
    killed = task(calc, "first")
    assert killed.status == "blocked" and not as_json(calc, "work", "list")
    held.release()
    cli(calc, "task", "set-status", "first", "open")
    assert as_json(calc, "work")["ready"] == 2 and task(calc, "first").run == killed.run


def test_workers_end_with_the_command_that_started_them(calc, held):
    with subprocess.Popen(command("work", "-j", "2"), cwd=calc, stderr=subprocess.DEVNULL) as parent:
        until(lambda: held.requests)
        assert task(calc, "second").status == "open"  # it shares a file with the first
        parent.kill()
    until(lambda: not as_json(calc, "work", "list"))
    assert task(calc, "first").status == "open"
