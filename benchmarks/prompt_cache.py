"""How many prompt tokens a real llama-server has to evaluate for one real commit, on the large profile.

    python -m benchmarks.prompt_cache REPOSITORY COMMIT --server http://127.0.0.1:8080

A stand-in plays a 30B model that knows the commit: it reads a file, makes the true edits one at a time, runs
the checks and finishes. Each of ruchat's requests then goes, in order, to the llama-server, which writes one
token. Any model will do whose template has tools and whose window holds the prompts. Start the server anew.
"""

import argparse
import json
import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import httpx

from benchmarks.repositories import IDENTITY, RUCHAT
from ruchat.bench.reference import script_of
from ruchat.git.command import Git
from tests.support.fake_openai import FakeVllm

Request = dict[str, Any]

_ROLES = {  # by what the last message asks for
    "Scoper": "only the places that have to change",
    "Architect": '"steps": a list',
    "Critic": '"verdict"',
    "Intent": "in_english",
    "Reproduction": "Write one short new test",
    "Subject": '"subject"',
}


def role_of(request: Request) -> str:
    last = next(each for each in reversed(request["messages"]) if each["role"] != "assistant")
    asked = (
        role for role, words in _ROLES.items() if last["role"] == "user" and words in last["content"][-1500:]
    )
    return next(asked, "Worker")


def requests_for(source: Path, commit: str) -> list[Request]:
    with tempfile.TemporaryDirectory() as name:
        git = Git(Path(name, "repository"))
        Git(Path(name)).call("clone", "--quiet", str(source.resolve()), "repository")
        git.call("checkout", "--quiet", "--detach", f"{commit}^")
        edits = script_of(git, git.tree_of("HEAD"), git.tree_of(commit)).calls
        paths = list(dict.fromkeys(each["path"] for each in edits))
        calls = iter([{"tool": "read_file", "path": paths[-1]}, *edits, {"tool": "run_checks"}])
        answers = {
            "Scoper": "\n".join(paths),
            "Architect": json.dumps({"steps": [{"file": path, "action": "Change it."} for path in paths]}),
            "Critic": json.dumps({"verdict": "approve", "reason": "It is right."}),
        }

        def respond(request: Request) -> str | dict[str, object]:
            if (role := role_of(request)) != "Worker":
                return answers.get(role, "No idea.")
            call = dict(next(calls, {"tool": "finish", "summary": "Done."}))
            return {"calls": [(call.pop("tool"), call)]}

        with FakeVllm(respond) as stand_in:
            own = {f"XDG_{kind}_HOME": f"{name}/{kind}" for kind in ("CACHE", "CONFIG", "DATA")}
            goal = git.text("log", "-1", "--format=%B", commit)
            env = os.environ | IDENTITY | own | {"RUCHAT_HOST": stand_in.url}
            subprocess.run(
                [RUCHAT, "agent", "--", goal],
                cwd=git.folder,
                env=env,
                input=b"",
                stdout=subprocess.DEVNULL,
                check=True,
            )
        return list(stand_in.requests)


def counts(requests: list[Request], server: str) -> Iterator[tuple[str, int, int]]:
    """The role, the prompt's tokens, and how many of them were not in the cache."""
    for request in requests:
        body = {key: request[key] for key in ("messages", "tools") if key in request} | {"max_tokens": 1}
        answer = httpx.post(f"{server}/v1/chat/completions", json=body, timeout=None, trust_env=False)
        said = answer.raise_for_status().json()
        yield role_of(request), said["usage"]["prompt_tokens"], said["timings"]["prompt_n"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository", type=Path)
    parser.add_argument("commit")
    parser.add_argument("--server", required=True)
    arguments = parser.parse_args()
    rows = []
    for row in counts(requests_for(arguments.repository, arguments.commit), arguments.server):
        rows.append(row)
        print("{:<14}{:>7,} tokens, {:>7,} evaluated".format(*row), flush=True)
    print(f"All: {sum(row[1] for row in rows):,} tokens, {sum(row[2] for row in rows):,} evaluated")
    turns = [row for row in rows if row[0] == "Worker"]
    new, evaluated = turns[-1][1] - turns[0][1], sum(row[2] for row in turns[1:])
    print(
        f"The Worker's later turns: {new:,} new tokens, {evaluated:,} evaluated ({evaluated / new:.2f} times)"
    )
