"""Committing in a worktree with the user's hooks and signing, and the files that those hooks run or obey."""

import asyncio
import json
import os
import re
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Collection, Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path

from ruchat.core.repository import HookRejection, basename
from ruchat.core.text import clip, plain_text, regex
from ruchat.git import trees
from ruchat.git.command import setting_flags, user_environment
from ruchat.git.filters import run_from_checkout
from ruchat.git.repository import Repository
from ruchat.git.worktree import Worktree

_MAX_OUTPUT = 8000
_GRACE_SECONDS = 1
_MOST_SCRIPTS = 50
_PERSONAL_SETTINGS = regex(r"(user|author|committer|gpg)\.|commit\.gpgsign$")
_OF_A_COMMIT = ("pre-commit", "prepare-commit-msg", "commit-msg", "post-commit", "reference-transaction")
_CONFIGURATION = regex(
    r"(^|/)(\.husky/.*|\.githooks/.*|\.pre-commit-config\.ya?ml|\.?lefthook[^/]*|\.overcommit\.yml|\.pnpmfile\.cjs"
    r"|\.(husky|lintstaged|commitlint|eslint|prettier|stylelint|yarn)rc[^/]*|\.simple-git-hooks[^/]*"
    r"|(lint-staged|commitlint|eslint|prettier|stylelint)\.config\.\w+)$"
)
_RECIPES = {"make": ("GNUmakefile", "makefile", "Makefile"), "just": ("justfile", "Justfile")}
_RECIPES |= {"nox": ("noxfile.py",), "tox": ("tox.ini",)}
_IN_PACKAGE = ("lint-staged", "husky", "simple-git-hooks", "commitlint", "eslintConfig", "prettier")
# A word that a shell, an interpreter or a hook manager would run, or read settings from.
_RUN = regex(
    r"""(?:^|[;&|(`]|":|\[|(?<![\w-])(?:then|do|exec|entry:|run:?|source|\.|\w*sh|python[\d.]*|node|tsx|ruby|perl"""
    r"""|-c|--config)(?: +-\w+)*[ =])[\s"'@]*(?:(?:\$\([^)]*\)|\$\{?\w+\}?)"?/)?(?=(?:\.\.?/)*([\w./-]+))""",
    re.M,
)


@dataclass(frozen=True)
class Hooks:
    """How they are run."""

    skipped: bool = False
    seconds: float = 300
    variables: Mapping[str, str] = field(default_factory=dict)
    surroundings: Callable[[], AbstractContextManager[object]] = nullcontext  # the checkout's tools


@dataclass(frozen=True)
class HookSources:
    """What the hooks of a commit consist of, as far as their text tells."""

    text: str = ""
    scripts: frozenset[str] = frozenset()  # paths from the root

    @classmethod
    def of(cls, repository: Repository) -> "HookSources":
        folder, root = Path(_hooks_folder(repository)), repository.root
        hooks = [folder / name for name in _OF_A_COMMIT if os.access(folder / name, os.X_OK)]
        if not hooks:
            return cls()
        files = [*hooks, *(folder.parent / hook.name for hook in hooks if folder.name == "_")]  # husky
        files += [file for file in root.iterdir() if _CONFIGURATION.search(file.name)]
        text = "\n".join(map(_text, files))
        scripts = {os.path.relpath(os.path.realpath(file), root) for file in files}
        for _ in range(_MOST_SCRIPTS):
            words = set(re.findall(r"[\w:-]+", text))
            recipes = {name for program in words & _RECIPES.keys() for name in _RECIPES[program]}
            parts = [_package_part(_text(root / "package.json"), words)]
            parts += [_recipes_called(_text(root / name), text) for name in sorted(recipes)]
            modules = {
                f"{name.replace('.', '/')}.py" for name in re.findall(r"python[\d.]* -m ([\w.]+)", text)
            }
            found = {path for path in {*_RUN.findall(text), *modules} - scripts if _is_within(root, path)}
            parts += [_text(root / path) for path in sorted(found) if not path.endswith((".py", "js", "ts"))]
            scripts |= found | recipes
            if not (new := [part for part in parts if part not in text]):
                break
            text = "\n".join([text, *new])
        return cls(text, frozenset(scripts))

    def changed(self, repository: Repository, old: str, new: str) -> list[str]:
        """Those of the files that differ between the trees."""
        words = set(re.findall(r"[\w:-]+", self.text))

        def part_of(entry: trees.TreeEntry) -> str:
            return _package_part(
                repository.git.text("cat-file", "blob", entry.id) if entry.exists else "", words
            )

        return [
            path
            for path, change in (trees.changes(repository.git, old, new) if self.scripts else {}).items()
            if path in self.scripts
            or _CONFIGURATION.search(path)
            or (basename(path) == "package.json" and part_of(change.old) != part_of(change.new))
        ]


def _is_within(root: Path, path: str) -> bool:
    return not path.startswith("/") and ".." not in path and os.path.isfile(root / path)  # noqa: PTH113


def _text(file: Path) -> str:
    with suppress(OSError), file.open("rb") as stream:
        return plain_text(stream.read(100_000)) or ""
    return ""


def _package_part(text: str, words: Collection[str]) -> str:
    with suppress(ValueError, AttributeError):
        package = json.loads(text)
        scripts = package.get("scripts", {}).items()
        called = {
            name: line for name, line in scripts if {name, re.sub("^(pre|post)", "", name)} & set(words)
        }
        part = called | {key: package[key] for key in _IN_PACKAGE if key in package}
        return json.dumps(part, indent=0, sort_keys=True) if part else ""
    return ""


def _recipes_called(text: str, caller: str) -> str:
    """Those that it gives to make or just, or names as a recipe's prerequisites."""
    words = " ".join(
        re.findall(r"(?:\b(?:make|just)|\$\(MAKE\)|^[\w-]+ *:)([^;&|\n\"']*)", caller, re.M)
    ).split()
    recipes = re.finditer(r"^([\w-]+) *:.*\n(?:[ \t].*\n?)*", text, re.M)
    return "".join(recipe[0] for recipe in recipes if recipe[1] in words)


async def commit_with_hooks(
    worktree: Worktree, parent: str, tree: str, message: str, hooks: Hooks
) -> str | HookRejection:
    """The new commit, which no branch names yet."""
    checkout, repository = worktree.checkout, worktree.repository
    worktree.restore(tree)
    try:
        checkout.move_head(parent)
        rejection = await _commit(worktree, message, hooks)
        # A formatter rewrites files and leaves staging them to the user, who then commits again.
        modified = checkout.git.fields("ls-files", "-z", "-m")
        rewritten = modified and sorted(trees.changes(repository.git, parent, tree).keys() & modified)
        if rewritten and not (rejection and rejection.timed_out):
            trees.stage(checkout.git, rewritten)
            checkout.move_head(parent)
            rejection = await _commit(worktree, message, hooks)
        commit = checkout.git.value("rev-parse", "HEAD")
        if rejection and not (rejection.timed_out and commit != parent):  # else it was a post-commit hook
            return rejection
        if repository.git.tree_of(commit) == repository.git.tree_of(parent):
            return HookRejection(output="A commit hook took the whole change out again.")
        return commit
    finally:
        checkout.unlock()
        checkout.move_head(worktree.head)


def _hooks_folder(repository: Repository) -> str:
    if "core.hookspath" not in repository.config.merged:
        return str(repository.common_dir / "hooks")
    git = repository.git.with_settings({"core.hooksPath": None})
    return git.value("rev-parse", "--path-format=absolute", "--git-path", "hooks")


def _settings(repository: Repository, hooks: Hooks) -> dict[str, str]:
    """Read in the user's checkout, where conditional includes and relative paths have their meaning."""
    return {
        **{key: value for key, value in repository.config.merged.items() if _PERSONAL_SETTINGS.match(key)},
        **run_from_checkout(repository.git),
        "core.hooksPath": os.devnull if hooks.skipped else _hooks_folder(repository),
        "core.fsmonitor": "false",
        "gc.auto": "0",
        "maintenance.auto": "false",
    }


async def _commit(worktree: Worktree, message: str, hooks: Hooks) -> HookRejection | None:
    flags, deadline = setting_flags(_settings(worktree.repository, hooks)), time.monotonic() + hooks.seconds
    # Files, not pipes: a daemon that a hook starts would hold a pipe open for ever.
    with (
        tempfile.TemporaryFile() as text,
        tempfile.TemporaryFile() as output,
        tempfile.NamedTemporaryFile() as trace,
        hooks.surroundings(),
    ):
        text.write(message.replace("\0", "").encode(errors="replace"))
        text.seek(0)
        process = subprocess.Popen(
            ["git", *flags, "commit", "--quiet", "--cleanup=whitespace", "--file=-"],
            cwd=worktree.path,
            env={**user_environment(), **hooks.variables, "GIT_TRACE2_EVENT": trace.name},
            stdin=text,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        try:
            while process.poll() is None and time.monotonic() < deadline:
                await asyncio.sleep(0.01)
        finally:
            if timed_out := process.returncode is None:
                _end_group(process)
        if process.returncode == 0:
            return None
        output.seek(max(0, output.seek(0, os.SEEK_END) - 100 * _MAX_OUTPUT))
        said = output.read().decode(errors="replace").replace(f"{worktree.path}/", "").strip()
        is_about_message = _failed_hook(trace.read()) == "commit-msg"
    if timed_out:
        said = f"A commit hook, or signing, did not end within {hooks.seconds:.0f} seconds.\n{said}".strip()
    said = clip(said, _MAX_OUTPUT) or "A commit hook failed without saying why."
    return HookRejection(
        output=said, timed_out=timed_out, is_about_message=is_about_message and not timed_out
    )


def _failed_hook(trace: bytes) -> str:
    """Only git's trace says which it was. A git that a hook starts writes there too."""
    events = []
    for line in trace.split(b"\n"):
        with suppress(ValueError):
            events.append(json.loads(line))
    own = [each for each in events if each.get("sid") == events[0].get("sid")]
    failed = {each["child_id"] for each in own if each["event"] == "child_exit" and each["code"]}
    started = (each for each in own if each["event"] == "child_start" and each["child_id"] in failed)
    return next((str(each.get("hook_name", "")) for each in started), "")


def _end_group(process: subprocess.Popen[bytes]) -> None:
    for how in (signal.SIGTERM, signal.SIGKILL):
        with suppress(ProcessLookupError, PermissionError):  # macOS says the latter of an ended group
            os.killpg(process.pid, how)
        with suppress(subprocess.TimeoutExpired):
            process.wait(_GRACE_SECONDS)
