"""Runs mini-swe-agent on the benchmark's tasks, and compares it with the trials in a `ruchat bench` folder.

It gets the same model, cap and judge, and only the goal. Each of its shell commands runs under bubblewrap.
Run the same command again to resume.
"""

import asyncio
import sys
from pathlib import Path

from benchmarks.peers import Job, Peer, main, outside_the_peer
from ruchat.bench.judge import search_path
from ruchat.bench.tasks import load_task
from ruchat.bench.trees import bench_cache
from ruchat.config.layers import load_settings
from ruchat.core.errors import UsageError
from ruchat.sandbox.probe import probe
from ruchat.sandbox.sandbox import Place, Sandbox

SHELL_FLAG = "--shell-of"
COMMAND_SECONDS = 30  # its own default


def run_contained(task_file: Path, line: str) -> int:
    settings = load_settings(None).sandbox.model_copy(update={"mode": "require"})
    sandbox = Sandbox(
        settings, Place(worktree=Path.cwd(), checkout=Path.cwd(), scratch=bench_cache() / "scratch")
    )
    env = {"PATH": search_path(load_task(task_file)), "PAGER": "cat"}
    finished = asyncio.run(sandbox.run(["bash", "-c", line], env=env, timeout=COMMAND_SECONDS))
    print(finished.output, end="")
    return finished.exit_code


def command(job: Job) -> list[str]:
    if (found := probe(job.settings.sandbox)).method != "bubblewrap":
        raise UsageError(f"mini-swe-agent has a shell, which needs the sandbox. {found.cause}", found.remedy)
    shell = outside_the_peer("benchmarks.mini_comparison", SHELL_FLAG, str(job.task.path.resolve()))
    script = Path(__file__).with_name("with_mini_swe_agent.py")
    return [
        str(job.programs / "python"),
        "-P",
        str(script),
        job.trial.setup.model,
        job.task.spec.goal,
        *shell,
    ]


MINI = Peer("mini-swe-agent", "mini-swe-agent", "2.4.6", command)

if __name__ == "__main__":
    is_a_command = sys.argv[1:2] == [SHELL_FLAG]
    sys.exit(run_contained(Path(sys.argv[2]), sys.argv[3]) if is_a_command else main(MINI, __doc__))
