"""A dispatcher and its workers, as separate processes with separate clones, on a real NATS server."""

import asyncio
import json
import os
import shutil
import signal
import subprocess
from collections import Counter
from contextlib import ExitStack

import pytest

from ruchat.backlog.board import Board
from ruchat.backlog.remote.broker import Job
from ruchat.backlog.remote.connection import connect
from ruchat.config.settings import NatsSettings, config_dir
from ruchat.core.errors import UsageError
from tests.support.agent import FIX, GOAL, cli, command, edit, free_port, script, until
from tests.support.boards import add, task
from tests.support.live import require_program
from tests.support.nats import NatsServer
from tests.support.repos import git, write

CHECK = "grep -q 'a + b' calc.py"


@pytest.fixture
def stack():
    write(config_dir(), {"config.toml": "nats.ack_seconds = 4\nno_check = true"})
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def server(stack, tmp_path):
    return stack.enter_context(NatsServer(tmp_path / "nats"))


@pytest.fixture
def start(stack):
    def start(repo, *arguments):
        pipes = {"stdout": subprocess.PIPE, "stderr": (repo.parent / f"{repo.name}.log").open("a")}
        process = subprocess.Popen(
            command("work", *arguments, "--json"), cwd=repo, start_new_session=True, **pipes
        )
        stack.enter_context(pipes["stderr"])
        stack.enter_context(process)
        stack.callback(process.kill)
        return process

    return start


def clone(repo, name):
    git(repo.parent, "clone", "-q", repo.name, name)
    return repo.parent / name


def summary(dispatcher):
    return json.loads(dispatcher.communicate(timeout=280)[0])


def test_thirty_tasks_each_finish_once_while_a_worker_dies_and_the_server_restarts(calc, server, start):
    slugs, replies = [f"t{number}" for number in range(30)], calc.parent / "replies"
    clones = [clone(calc, f"clone{number}") for number in range(3)]
    write(calc, {"news.md": "No clone has this commit.\n"})
    git(calc, "add", "-A")
    git(calc, "commit", "-qm", "News")
    for slug in slugs:
        add(calc, slug, goal=f"Write {slug}.txt", files=(f"{slug}.txt",), checks=(f"cat news.md {slug}.txt",))
        write(replies, {f"{slug}.json": json.dumps({"Worker": [edit(f"{slug}.txt", "", slug)]})})
    victim, *_ = (start(each, "--join", server.url, "--replies", replies) for each in clones)
    dispatcher = start(calc, "--dispatch", server.url)
    with Board.open(calc) as board, Board.open(clones[0]) as first:

        def is_in_a_run():
            victim.send_signal(signal.SIGSTOP)
            if first.database.rows("SELECT 1 FROM runs WHERE result ->> 'status' = 'running'"):
                return True
            return victim.send_signal(signal.SIGCONT)

        until(lambda: board.tasks.counts().get("ready", 0) >= 3)
        until(is_in_a_run)
        os.killpg(victim.pid, signal.SIGKILL)
        until(lambda: board.tasks.counts().get("ready", 0) >= 10)
        server.restart()
        assert summary(dispatcher)["ready"] == 30
        posts = board.posts.of_workers()
    assert Counter(post.task for post in posts if post.text.startswith("Now ready")) == Counter(slugs)
    assert sum(" runs it." in post.text for post in posts) > 30  # the victim's job was delivered again
    assert sorted(git(calc, "branch", "--list", "ruchat/*").split()) == sorted(
        f"ruchat/{slug}" for slug in slugs
    )
    assert git(calc, "rev-parse", "ruchat/t7^") == git(calc, "rev-parse", "HEAD")
    assert "Worker" in cli(calc, "runs", "trace", task(calc, "t7").run).stdout
    assert cli(calc, "task", "merge", "t7").returncode == 0 and (calc / "t7.txt").read_text() == "t7\n"


def test_the_dispatcher_believes_only_its_own_checks(calc, server, start):
    add(calc, "fix", goal=GOAL, checks=(f'{CHECK} && test -n "$CI_ENV"',))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CI_ENV", "only the worker has this")
        start(clone(calc, "clone"), "--join", server.url, "--replies", script(calc, {"Worker": [FIX]}))
    assert summary(start(calc, "--dispatch", server.url))["blocked"] == 1
    assert "On the dispatcher it has a check that still fails" in task(calc, "fix").reason


def test_the_result_of_a_lapsed_claim_is_ignored(calc, server, start):
    add(calc, "fix", goal=GOAL, checks=(f"sleep 1; {CHECK}",))
    start(clone(calc, "clone"), "--join", server.url, "--replies", script(calc, {"Worker": [FIX]}))
    dispatcher = start(calc, "--dispatch", server.url, "--merge")
    until(lambda: task(calc, "fix").status == "in-progress")
    with Board.open(calc) as board:
        board.rules().set_status("fix", "open")
    assert summary(dispatcher)["merged"] == 1 and task(calc, "fix").claim > 1
    assert git(calc, "branch", "--list", "ruchat/*") == "ruchat/fix"


def test_jobs_that_the_server_loses_are_offered_again(calc, server, start, tmp_path):
    add(calc, "fix", goal=GOAL)
    dispatcher = start(calc, "--dispatch", server.url)
    until(lambda: any(path.stat().st_size for path in tmp_path.glob("nats/**/*-jobs/msgs/*.blk")))
    server.restart(lambda: shutil.rmtree(tmp_path / "nats"))
    start(clone(calc, "clone"), "--join", server.url, "--replies", script(calc, {"Worker": [FIX]}))
    assert summary(dispatcher)["ready"] == 1


def test_a_bundle_over_the_limit_is_refused_and_the_task_stays_open(calc, server):
    add(calc, "fix")
    done = cli(calc, "work", "--dispatch", server.url, env={"RUCHAT_NATS__MAX_BUNDLE_MB": "0.0001"})
    assert done.returncode == 2 and "over the limit" in done.stderr and task(calc, "fix").status == "open"


def test_a_dispatcher_cannot_loosen_a_workers_sandbox():
    job = {"ticket": {"board": "b", "task": 1, "claim": 1}, "slug": "s", "goal": "", "files": [], "tests": []}
    job |= {"team": {}, "head": "0" * 40, "tree": "0" * 40}
    assert Job.model_validate(job | {"settings": {"rounds": 1}}).settings
    with pytest.raises(ValueError, match="cannot set 'sandbox'"):
        Job.model_validate(job | {"settings": {"sandbox": {"mode": "off"}}})


def reach(url, **settings):
    async def attempt():
        async with connect(url, NatsSettings(**settings), "q", print) as broker:
            return broker.url

    return asyncio.run(attempt())


def test_tls_and_a_password_work_and_the_password_is_never_shown(calc, stack, tmp_path):
    certificate, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    subject = ["-subj", "/CN=127.0.0.1", "-addext", "subjectAltName=IP:127.0.0.1"]
    making = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", key, "-out", certificate, *subject]
    subprocess.run([require_program("openssl"), *making], check=True, capture_output=True)
    guards = ("--tls", "--tlscert", certificate, "--tlskey", key, "--user", "ann", "--pass", "hunter2")
    place = f"127.0.0.1:{stack.enter_context(NatsServer(tmp_path / 'nats', *guards)).port}"
    assert reach(f"tls://ann:hunter2@{place}", tls_ca=str(certificate)) == f"tls://{place}"
    assert reach(place, tls_ca=str(certificate), user="ann", password="hunter2")
    with pytest.raises(UsageError, match=r"(?i)certificate verify"):
        reach(f"tls://ann:hunter2@{place}")
    env = {"RUCHAT_NATS__TLS_CA": str(certificate), "RUCHAT_LOG": "debug"}
    done = cli(calc, "work", "--dispatch", f"tls://ann:hunter3@{place}", "--json", env=env)
    assert (
        done.returncode == 2 and "Authorization" in done.stderr and "hunter" not in done.stdout + done.stderr
    )


def test_tls_is_never_given_up_and_a_missing_server_is_named(server):
    for url in (server.url.replace("nats:", "tls:"), f"127.0.0.1:{free_port()}"):
        with pytest.raises(UsageError, match="Cannot use NATS at"):
            reach(url)
