"""Runs Aider on the benchmark's tasks, and compares it with the trials in a `ruchat bench` folder.

Aider gets the same model, cap, sandboxed tests and judge, and is handed the files that the reference solution
changes. Impossible tasks have no such files, and are left out. Run the same command again to resume.
"""

import argparse
import asyncio
import json
import os
import shlex
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from contextlib import aclosing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import httpx

from benchmarks.repositories import environment_with
from ruchat.bench.harness import Served, identify, load, outage, require_unchanged
from ruchat.bench.judge import judge, prepare, run_tests
from ruchat.bench.results import Results, Setup, Trial, TrialRecord, summarise
from ruchat.bench.tasks import BenchTask, load_suite, load_task
from ruchat.bench.trees import Tree, bench_cache, git, make_repository, read_tree, trees_of
from ruchat.bench.trial import run_for
from ruchat.config.layers import load_settings
from ruchat.config.settings import Settings
from ruchat.core.errors import BackendError, RuchatError, UsageError
from ruchat.core.team import Usage
from ruchat.models.connection import Connection
from ruchat.models.tokens import estimate_tokens

AIDER_VERSION = "0.86.2"
# With no commits, repository map or history summaries, Aider spends its tokens on the task alone.
AIDER_FLAGS = """
    --edit-format whole --yes-always --no-auto-commits --no-dirty-commits --no-gitignore --no-pretty
    --no-fancy-input --no-analytics --no-check-update --no-show-release-notes --no-show-model-warnings
    --no-detect-urls --disable-playwright --no-suggest-shell-commands --map-tokens 0
    --max-chat-history-tokens 1000000
"""
TESTS_FLAG = "--run-tests-of"


class Meter(ThreadingHTTPServer):
    """Stands between Aider and Ollama, and counts tokens. As Aider's proxy, it refuses all other traffic."""

    daemon_threads = False  # closing waits until every request is counted

    def __init__(self, host: str) -> None:
        super().__init__(("127.0.0.1", 0), Relay)
        self.host = host
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.chats: list[dict[str, Any]] = []
        self.refused: list[str] = []
        self.failure: str | None = None
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *exception: object) -> None:
        self.closing.set()
        self.shutdown()
        self.server_close()

    def usage(self, seconds: float) -> Usage:
        return Usage(
            calls=len(self.chats),
            prompt_tokens=sum(chat["prompt_tokens"] for chat in self.chats),
            output_tokens=sum(chat["output_tokens"] for chat in self.chats),
            seconds=round(seconds, 1),
        )


class Relay(BaseHTTPRequestHandler):
    server: Meter

    def do_POST(self) -> None:
        if not self.path.startswith("/api/"):
            self.server.refused.append(self.path)
            self.send_error(403)
            return
        asyncio.run(self._relay_until_closing(self.rfile.read(int(self.headers.get("Content-Length", 0)))))

    do_GET = do_CONNECT = do_POST

    def log_message(self, format: str, *arguments: Any) -> None:
        pass

    async def _relay_until_closing(self, body: bytes) -> None:
        relaying = asyncio.create_task(self._relay(body))
        while not relaying.done() and not self.server.closing.is_set():
            await asyncio.wait([relaying], timeout=0.1)
        if relaying.done():
            relaying.result()

    async def _relay(self, body: bytes) -> None:
        chat = self._open_chat(body) if self.path == "/api/chat" else None
        try:
            async with (
                aclosing(Connection(self.server.host)) as connection,
                connection.client.stream(self.command, self.path, content=body, timeout=None) as response,
            ):
                if chat and response.is_server_error:
                    self.server.failure = f"Ollama answered {response.status_code}."
                self.send_response(response.status_code)
                self.end_headers()
                async for line in response.aiter_lines():
                    if chat and line and response.is_success:
                        self._count(chat, json.loads(line))
                    self.wfile.write(f"{line}\n".encode())
        except httpx.HTTPError as error:
            self.server.failure = f"Ollama failed ({error!r})."
        except ConnectionError:  # Aider was ended at the cap
            return

    def _open_chat(self, body: bytes) -> dict[str, Any]:
        """Estimates stand until the reply's last line, which alone has the server's own counts."""
        request = json.loads(body)
        read = sum(estimate_tokens(message.get("content", "")) for message in request["messages"])
        chat = {"request": request, "reply": "", "prompt_tokens": read, "output_tokens": 0}
        self.server.chats.append(chat)
        return chat

    def _count(self, chat: dict[str, Any], line: dict[str, Any]) -> None:
        chat["reply"] += line.get("message", {}).get("content", "")
        chat["prompt_tokens"] = line.get("prompt_eval_count", chat["prompt_tokens"])
        chat["output_tokens"] = line.get("eval_count", chat["output_tokens"] + 1)


def install_aider(environment: Path) -> Path:
    return environment_with(environment, f"aider-chat=={AIDER_VERSION}") / "aider"


def files_of(repo: Path) -> Tree:
    git(repo, "add", "--all", "--", ".", ":!.aider*")
    return read_tree(repo, git(repo, "write-tree").decode().strip())


def run_visible_tests(task_file: Path) -> int:
    """Aider's test command. It runs a model's code, so it goes through the sandbox."""
    task = load_task(task_file)
    finished = run_tests(task, task.spec.test or "true", files_of(Path.cwd()), load_settings(None).sandbox)
    print(finished.output)
    return finished.exit_code


def furnish_home(home: Path, name: str, window: int, seed: int, test_command: Sequence[str]) -> None:
    """Gives Aider all that it would otherwise look up, and a test command with a short name."""
    model = f"ollama_chat/{name}"
    limits = {"max_input_tokens": window, "max_output_tokens": window, "max_tokens": window}
    metadata = json.dumps({model: {**limits, "litellm_provider": "ollama_chat", "mode": "chat"}})
    options = {"num_ctx": window, "seed": seed}
    own = [f"{key}={value}" for key, value in os.environ.items() if key.startswith(("HOME", "XDG_"))]
    files = {
        ".aider.model.metadata.json": metadata,
        ".aider/caches/model_prices_and_context_window.json": metadata,
        ".aider.model.settings.yml": json.dumps([{"name": model, "extra_params": options}]),
        "bin/run-tests": f"#!/bin/sh\nexec {shlex.join(['env', *own, *test_command])}\n",
    }
    for path, text in files.items():
        (home / path).parent.mkdir(parents=True, exist_ok=True)
        (home / path).write_text(text, encoding="utf-8")
    (home / "bin/run-tests").chmod(0o700)


def aider_environment(home: Path, url: str) -> dict[str, str]:
    dropped = ("AIDER_", "OLLAMA_", "GIT_")
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(dropped) and not name.upper().endswith(("_PROXY", "_API_KEY"))
    }
    return kept | {
        "HOME": str(home),
        "PATH": os.pathsep.join([str(home / "bin"), os.environ.get("PATH", os.defpath)]),
        "SHELL": "/bin/sh",
        "BROWSER": "true",
        "OLLAMA_API_BASE": url,
        "http_proxy": url,
        "https_proxy": url,
        "no_proxy": "127.0.0.1",
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "HF_HUB_OFFLINE": "1",
        "PYTHONUNBUFFERED": "1",
    }


def first_message(task: BenchTask, settings: Settings) -> str:
    """The goal, with the output of tests that fail already, as Aider's /test would add it."""
    if task.spec.test:
        before = run_tests(task, task.spec.test, trees_of(task).given, settings.sandbox)
        if before.exit_code:
            return f"{task.spec.goal}\n\n{before.output}"
    return task.spec.goal


def run_aider(
    aider: Path, task: BenchTask, trial: Trial, served: Served, settings: Settings, results: Results
) -> TrialRecord:
    trees, traces = trees_of(task), results.begin(trial).resolve()
    with tempfile.TemporaryDirectory(prefix="aider-trial-") as folder:
        repo, home = make_repository(Path(folder, "repo"), trees.given), Path(folder, "home")
        tests = [sys.executable, "-m", __spec__.name, TESTS_FLAG, str(task.path.resolve())]
        tests = [f"PYTHONPATH={Path(__file__).resolve().parents[1]}", *tests]
        furnish_home(home, trial.setup.model, served.facts.affordable_window, trial.seed, tests)
        argv = [str(aider), *AIDER_FLAGS.split(), "--model", f"ollama_chat/{trial.setup.model}"]
        argv += ["--test-cmd", "run-tests", "--auto-test"] if task.spec.test else []
        argv += [f"--message={first_message(task, settings)}", "--", *trees.right_files]
        with Meter(settings.host) as meter:
            started = time.monotonic()
            in_time = run_for(
                argv,
                trial.setup.max_seconds,
                env=aider_environment(home, meter.url),
                stdout=traces / "stdout.log",
                stderr=traces / "stderr.log",
                cwd=repo,
            )
            seconds = time.monotonic() - started
        (repo / ".git/index.lock").unlink(missing_ok=True)  # the kill may have left one
        changed = files_of(repo)
        (traces / "change.diff").write_bytes(git(repo, "diff", "--cached", "--no-color", "--no-ext-diff"))
    (traces / "traffic.json").write_text(
        json.dumps({"chats": meter.chats, "refused": meter.refused}, indent=1)
    )
    if meter.failure:
        raise outage(meter.failure)
    if not meter.chats or b"litellm.APIConnectionError" in (traces / "stdout.log").read_bytes():
        raise UsageError(f"Aider could not talk to the model on {task.name}.", f"Read its logs in {traces}.")
    require_unchanged(settings, served.facts)
    # Whatever is on disk at the cap counts as Aider's answer.
    verdict = judge(task, None if changed == trees.given else changed, settings.sandbox)
    record = TrialRecord(
        trial=trial,
        pins=served.pins(f"aider {AIDER_VERSION}"),
        outcome=verdict.outcome,
        status="finished" if in_time else "timeout",
        usage=meter.usage(seconds),
    )
    results.save(record, verdict.output)
    return record


def run_all(arguments: argparse.Namespace) -> list[TrialRecord]:
    settings = load_settings(None)
    tasks = [
        task for task in load_suite(arguments.suite, arguments.task, arguments.split) if task.spec.possible
    ]
    if not tasks:
        raise UsageError("All these tasks are impossible ones.", "Choose others.")
    served = identify(settings, arguments.model)
    setup = Setup(model=served.facts.name, team="aider", max_seconds=arguments.max_seconds)
    results, records, ready = Results(arguments.out), [], False
    with results.locked():
        for folder in (results, Results(arguments.bench)):
            folder.require_digest(setup.model, served.facts.digest)
        prepare(tasks)
        for task in tasks:
            trial = Trial(task=task.name, task_digest=task.digest, setup=setup, seed=arguments.seed)
            record = results.find(trial)
            if record is None:
                aider = install_aider(arguments.environment or bench_cache() / f"aider-{AIDER_VERSION}")
                if not ready:
                    load(settings, served.facts, served.facts.affordable_window)
                record = run_aider(aider, task, trial, served, settings, results)
                ready = record.status != "timeout"  # else the server may still be busy with its prompt
            print(record.line, file=sys.stderr)
            records.append(record)
    return records


def comparison(aider: Sequence[TrialRecord], bench: Sequence[TrialRecord]) -> str:
    """One table for each ruchat setup that ran the same tasks with the same model, cap and seed."""

    def key(trial: Trial) -> tuple[object, ...]:
        return (trial.task, trial.task_digest, trial.seed, trial.setup.model, trial.setup.max_seconds)

    theirs = {key(record.trial): record for record in aider}
    pairs: dict[str, list[tuple[TrialRecord, TrialRecord]]] = {}
    for ours in bench:
        if match := theirs.get(key(ours.trial)):
            pairs.setdefault(ours.trial.setup.label, []).append((ours, match))
    total = summarise(aider)
    parts = [f"Aider {AIDER_VERSION} solved {total.solved} of {total.possible}."]
    parts += [f"ruchat ({label}) against Aider\n\n{_table(found)}" for label, found in pairs.items()]
    if not pairs:
        parts.append("The bench folder has no trial of these tasks with the same model, cap and seed.")
    return "\n\n".join(parts)


def _table(pairs: Sequence[tuple[TrialRecord, TrialRecord]]) -> str:
    def cell(record: TrialRecord) -> str:
        return f"{record.outcome}, {record.usage.tokens} tokens, {record.usage.seconds:.0f} s"

    rows: list[Sequence[object]] = [("Task", "ruchat", "Aider"), ("---",) * 3]
    rows += [(ours.trial.task, cell(ours), cell(theirs)) for ours, theirs in pairs]
    sides = [summarise(side) for side in zip(*pairs, strict=True)]
    rows.append((f"Solved, of {len(pairs)}", *(side.solved for side in sides)))
    rows.append(("Wrong changes", *(side.wrong_commits for side in sides)))
    if both := [pair for pair in pairs if all(record.outcome == "solved" for record in pair)]:
        sides = [summarise(side) for side in zip(*both, strict=True)]
        where = f"a task, on the {len(both)} that both solve"
        rows.append((f"Tokens {where}", *(side.tokens_per_solved for side in sides)))
        rows.append((f"Seconds {where}", *(side.seconds_per_solved for side in sides)))
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in rows)


def main() -> int:
    if sys.argv[1:2] == [TESTS_FLAG]:
        return run_visible_tests(Path(sys.argv[2]))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", nargs="?", type=Path, help="a folder of tasks; else the built-in suite")
    parser.add_argument("-m", "--model")
    parser.add_argument("--task", action="append", default=[], metavar="GLOB")
    parser.add_argument("--split", choices=("tune", "held-out"))
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--max-seconds", type=float, default=240)
    parser.add_argument("--bench", type=Path, default=Path("ruchat-bench"), help="ruchat's trials")
    parser.add_argument("--out", type=Path, default=Path("aider-bench"), help="Aider's trials")
    parser.add_argument("--environment", type=Path, help="where Aider is, or is to be, installed")
    arguments = parser.parse_args()
    try:
        if arguments.out.resolve() == arguments.bench.resolve():
            raise UsageError("--out and --bench are the same folder.", "Give Aider one of its own.")
        print(comparison(run_all(arguments), Results(arguments.bench).records()))
    except RuchatError as error:
        print(error, file=sys.stderr)
        return 4 if isinstance(error, BackendError) else 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
