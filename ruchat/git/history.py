"""Read-only questions for the model's tools.

Answers are text, and so is the complaint about a bad pattern, range or revision.
Only a path that is off limits raises: ForbiddenPathError.
"""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import ParamSpec

from ruchat.core.text import clip, plain_text, split_lines
from ruchat.git import trees
from ruchat.git.command import Git, GitError, nul_split
from ruchat.git.worktree import Worktree

MAX_FILES = 40
MAX_MATCHES_PER_FILE = 20
MAX_COMMITS = 50
MAX_BLAME_LINES = 200
MAX_LINE_LENGTH = 240
MAX_ANSWER_LENGTH = 40_000
TIMEOUT_SECONDS = 30
NO_MATCHES = "No matches."
_NO_COMMITS = "No commits."
_COMMIT_LINE = "%h %as %an: %s"
_P = ParamSpec("_P")


def _answer(question: Callable[_P, str]) -> Callable[_P, str]:
    @functools.wraps(question)
    def ask(*args: _P.args, **kwargs: _P.kwargs) -> str:
        try:
            return clip(question(*args, **kwargs).rstrip("\n"), MAX_ANSWER_LENGTH)
        except GitError as error:
            return error.cause

    return ask


@_answer
def grep(worktree: Worktree, pattern: str, path: str | None = None, regex: bool = False) -> str:
    if not pattern.strip():
        return "Give some text to search for."
    tree, git, scope = worktree.tree, _git(worktree), _scope(worktree, path)
    search = ("grep", "-z", "-I", "--no-color", "--no-column", _syntax(git) if regex else "-F", "-e", pattern)
    matching = nul_split(git.call(*search, "-l", tree, "--", *scope, ok=(0, 1)).stdout)
    visible = worktree.blobs()
    files = [name for found in matching if (name := found.removeprefix(f"{tree}:")) in visible]
    if not files:
        return NO_MATCHES
    output = git.text(
        *search, "-n", f"--max-count={MAX_MATCHES_PER_FILE + 1}", tree, "--", *files[:MAX_FILES]
    )
    by_file: dict[str, list[str]] = {}
    for row in f"\n{output}".split(f"\n{tree}:")[1:]:
        name, number, text = row.split("\0", 2)
        by_file.setdefault(name, []).append(f"{name}:{number}: {_shorten(text)}")
    lines = []
    for name, matches in by_file.items():
        lines += matches[:MAX_MATCHES_PER_FILE]
        if len(matches) > MAX_MATCHES_PER_FILE:
            lines.append(f"[more matches in {name}]")
    return "\n".join(lines + _more(len(files)))


@_answer
def log(worktree: Worktree, path: str | None = None, count: int = 10) -> str:
    scope = _scope(worktree, path)
    if worktree.head is None:
        return _NO_COMMITS
    options = (f"--format={_COMMIT_LINE}", f"--max-count={min(max(count, 1), MAX_COMMITS)}")
    return _git(worktree).text("log", *options, worktree.head, "--", *scope) or _NO_COMMITS


@_answer
def blame(worktree: Worktree, path: str, start: int, end: int) -> str:
    """Line numbers are those of the current tree, not of HEAD."""
    from ruchat.git.commits import origins

    data = worktree.read(path)
    text = None if data is None else plain_text(data)
    if text is None:
        return f"There is no text file {path}."
    start, length = max(start, 1), len(split_lines(text))
    end = min(end, length, start + MAX_BLAME_LINES - 1)
    if start > end:
        return f"{path} has {length} lines; give a range within them."
    git = _git(worktree)
    tip = trees.scratch_commit(git, worktree.tree, worktree.head)
    path = worktree.view.resolve(path)
    code = git.text("cat-file", "blob", f"{tip}:{path}").split("\n")
    lines = []
    for number, (commit, author, subject) in sorted(origins(git, tip, path, start, end).items()):
        origin = "uncommitted" if tip.startswith(commit) else f"{commit[:8]} {author}: {subject}"
        lines.append(f"{number} ({origin}) {_shorten(code[number - 1])}")
    return "\n".join(lines)


@_answer
def search_history(worktree: Worktree, text: str) -> str:
    """The commits that added or removed the text."""
    if not text.strip():
        return "Give some text to search for."
    if worktree.head is None:
        return _NO_COMMITS
    options = ("-z", "--name-only", "--no-renames", "--no-textconv", "--root", f"--max-count={MAX_COMMITS}")
    output = _git(worktree).text(
        "log", *options, f"--format=%x00{_COMMIT_LINE}", f"-S{text}", worktree.head, "--"
    )
    commits = []
    for record in f"\0{output}".removesuffix("\0").split("\0\0")[1:]:
        title, _, names = record.partition("\0")
        commits.append((title, names.removeprefix("\n").split("\0")))
    # That a hidden file matches would already give its content away.
    hidden = worktree.view.hidden({name for _, names in commits for name in names})
    lines = [
        f"{title} ({_shorten(', '.join(shown))})"
        for title, names in commits
        if (shown := [name for name in names if name not in hidden])
    ]
    return "\n".join(lines) or "No commit added or removed that text."


@_answer
def show_diff(worktree: Worktree, revision: str, path: str | None = None) -> str:
    """One commit's change, a range `A..B` or `A...B`, or for an empty revision all that is uncommitted."""
    git, scope = _git(worktree), _scope(worktree, path)
    ends = _ends(worktree, revision.strip())
    if ends is None:
        return f"There is no commit {revision!r}."
    title, old, new = ends
    groups = _changed_names(git, old, new)
    hidden = worktree.view.hidden({name for names in groups for name in names})
    shown = [
        names
        for names in groups
        if hidden.isdisjoint(names)
        and (not scope or any(f"{name}/".startswith(f"{scope[0]}/") for name in names))
    ]
    files = [name for names in shown[:MAX_FILES] for name in names]
    # As a pathspec, a file that replaced a folder would also match all that was in the folder.
    covering = {folder for name in hidden for folder in trees.folders_of(name)}
    files = [name for name in files if name not in covering]
    diff = trees.patch(git, old, new, *files) if files else "No changes to show."
    return "\n".join([*title, diff.rstrip("\n"), *_more(len(shown))])


def _ends(worktree: Worktree, revision: str) -> tuple[list[str], str, str] | None:
    """A title, if there is one, and the two sides to compare."""
    git = _git(worktree)
    if not revision:
        return [], worktree.head or trees.empty_tree(git), worktree.tree
    first, dots, last = revision.partition("..." if "..." in revision else "..")
    if dots:
        old, new = git.resolve(first or "HEAD"), git.resolve(last or "HEAD")
        if old and new and dots == "...":
            old = git.lookup("merge-base", old, new)
        return ([], old, new) if old and new else None
    commit = git.resolve(revision)
    if commit is None:
        return None
    title = git.text("log", "-1", f"--format={_COMMIT_LINE}", commit, "--").strip()
    return [title], git.resolve(f"{commit}^") or trees.empty_tree(git), commit


def _changed_names(git: Git, old: str, new: str) -> list[tuple[str, ...]]:
    """A renamed file comes with both its names, since either may be hidden."""
    fields = iter(git.fields("diff-tree", "-r", "-z", "-M", "--name-status", old, new, "--"))
    return [(next(fields), next(fields)) if status[0] == "R" else (next(fields),) for status in fields]


def _git(worktree: Worktree) -> Git:
    return replace(worktree.checkout.git, timeout=TIMEOUT_SECONDS)


def _scope(worktree: Worktree, path: str | None) -> tuple[str, ...]:
    resolved = worktree.view.resolve(path or "")
    return (resolved,) if resolved else ()


def _syntax(git: Git) -> str:
    """Perl's, which is what models write, where git was built with it."""
    probe = git.call("grep", "-P", "-e", ".", trees.empty_tree(git), ok=(1, 128))
    return "-P" if probe.returncode == 1 else "-E"


def _shorten(line: str) -> str:
    line = line.rstrip("\r\n").removeprefix("\ufeff")
    return line if len(line) <= MAX_LINE_LENGTH else f"{line[:MAX_LINE_LENGTH]}…"


def _more(files: int) -> list[str]:
    return [f"[{files - MAX_FILES} more files; narrow it with a path]"] if files > MAX_FILES else []
