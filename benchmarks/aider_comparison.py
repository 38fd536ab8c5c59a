"""Runs Aider on the benchmark's tasks, and compares it with the trials in a `ruchat bench` folder.

Aider gets the same model, cap, sandboxed tests and judge, and is handed the files that the reference solution
changes. Impossible tasks have no such files, and are left out. Run the same command again to resume.
"""

import json
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

from benchmarks.peers import Job, Peer, files_of, main, outside_the_peer
from ruchat.bench.judge import run_tests
from ruchat.bench.tasks import BenchTask, load_task
from ruchat.bench.trees import trees_of
from ruchat.config.layers import load_settings
from ruchat.config.settings import Settings

# With no commits, repository map or history summaries, Aider spends its tokens on the task alone.
AIDER_FLAGS = """
    --edit-format whole --yes-always --no-auto-commits --no-dirty-commits --no-gitignore --no-pretty
    --no-fancy-input --no-analytics --no-check-update --no-show-release-notes --no-show-model-warnings
    --no-detect-urls --disable-playwright --no-suggest-shell-commands --map-tokens 0
    --max-chat-history-tokens 1000000
"""
TESTS_FLAG = "--run-tests-of"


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
    files = {
        ".aider.model.metadata.json": metadata,
        ".aider/caches/model_prices_and_context_window.json": metadata,
        ".aider.model.settings.yml": json.dumps([{"name": model, "extra_params": options}]),
        "bin/run-tests": f"#!/bin/sh\nexec {shlex.join(test_command)}\n",
    }
    for path, text in files.items():
        (home / path).parent.mkdir(parents=True, exist_ok=True)
        (home / path).write_text(text, encoding="utf-8")
    (home / "bin/run-tests").chmod(0o700)


def first_message(task: BenchTask, settings: Settings) -> str:
    """The goal, with the output of tests that fail already, as Aider's /test would add it."""
    if task.spec.test:
        before = run_tests(task, task.spec.test, trees_of(task).given, settings.sandbox)
        if before.exit_code:
            return f"{task.spec.goal}\n\n{before.output}"
    return task.spec.goal


def command(job: Job) -> list[str]:
    task, model = job.task, job.trial.setup.model
    tests = outside_the_peer("benchmarks.aider_comparison", TESTS_FLAG, str(task.path.resolve()))
    furnish_home(job.home, model, job.window, job.trial.seed, tests)
    argv = [str(job.programs / "aider"), *AIDER_FLAGS.split(), "--model", f"ollama_chat/{model}"]
    argv += ["--test-cmd", "run-tests", "--auto-test"] if task.spec.test else []
    return [*argv, f"--message={first_message(task, job.settings)}", "--", *trees_of(task).right_files]


AIDER = Peer("Aider", "aider-chat", "0.86.2", command)

if __name__ == "__main__":
    sys.exit(run_visible_tests(Path(sys.argv[2])) if sys.argv[1:2] == [TESTS_FLAG] else main(AIDER, __doc__))
