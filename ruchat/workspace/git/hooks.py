"""The final commit: the only call to git that runs the user's hooks and signing."""

import asyncio
import os
import signal
import subprocess
import tempfile
from contextlib import suppress

from ruchat.core.repository import HookRejection
from ruchat.core.text import clip
from ruchat.workspace.git import trees
from ruchat.workspace.git.command import nul_split, setting_flags, user_environment
from ruchat.workspace.git.repository import Repository
from ruchat.workspace.git.worktree import Worktree

_MAX_OUTPUT = 8000
_GRACE_SECONDS = 1
_PERSONAL_SETTINGS = r"^(user|author|committer|gpg)\.|^commit\.gpgsign$"


async def commit_with_hooks(worktree: Worktree, parent: str, tree: str, message: str) -> str | HookRejection:
    """The new commit, which no branch names yet."""
    checkout = worktree.checkout
    worktree.restore(tree)
    try:
        checkout.move_head(parent)
        rejection = await _commit(worktree, message)
        # A formatter rewrites files and leaves staging them to the user, who then commits again.
        ours = trees.changes(checkout.git, parent, tree)
        if rewritten := [path for path in checkout.git.fields("ls-files", "-z", "-m") if path in ours]:
            trees.stage(checkout.git, rewritten)
            checkout.move_head(parent)
            rejection = await _commit(worktree, message)
        if rejection:
            return rejection
        commit = checkout.git.value("rev-parse", "HEAD")
        if not trees.changes(checkout.git, parent, commit):
            return HookRejection(output="A commit hook took the whole change out again.")
        return commit
    finally:
        checkout.unlock()
        checkout.move_head(worktree.head)


def _settings(repository: Repository) -> dict[str, str]:
    """Read in the user's checkout, where conditional includes and relative paths have their meaning."""
    git = repository.git.with_settings({"core.hooksPath": None})
    rows = nul_split(git.call("config", "-z", "--get-regexp", _PERSONAL_SETTINGS, ok=(0, 1)).stdout)
    return {
        **{key: value if given else "true" for key, given, value in (row.partition("\n") for row in rows)},
        "core.hooksPath": git.value("rev-parse", "--path-format=absolute", "--git-path", "hooks"),
        "core.fsmonitor": "false",
        "gc.auto": "0",
        "maintenance.auto": "false",
    }


async def _commit(worktree: Worktree, message: str) -> HookRejection | None:
    flags = setting_flags(_settings(worktree.repository))
    # Files, not pipes: a daemon that a hook starts would hold a pipe open for ever.
    with tempfile.TemporaryFile() as text, tempfile.TemporaryFile() as output:
        text.write(message.replace("\0", "").encode(errors="replace"))
        text.seek(0)
        process = subprocess.Popen(
            ["git", *flags, "commit", "--quiet", "--cleanup=whitespace", "--file=-"],
            cwd=worktree.path,
            env=user_environment(),
            stdin=text,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        try:
            while process.poll() is None:
                await asyncio.sleep(0.01)
        finally:
            if process.returncode is None:
                _end_group(process)
        if process.returncode == 0:
            return None
        output.seek(max(0, output.seek(0, os.SEEK_END) - 100 * _MAX_OUTPUT))
        said = output.read().decode(errors="replace").replace(f"{worktree.path}/", "").strip()
    return HookRejection(output=clip(said, _MAX_OUTPUT) or "A commit hook failed without saying why.")


def _end_group(process: subprocess.Popen[bytes]) -> None:
    for how in (signal.SIGTERM, signal.SIGKILL):
        with suppress(ProcessLookupError, PermissionError):  # macOS says the latter of an ended group
            os.killpg(process.pid, how)
        with suppress(subprocess.TimeoutExpired):
            process.wait(_GRACE_SECONDS)
