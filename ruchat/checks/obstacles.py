"""Failures that the sandbox or the worktree causes, and not the code: what to link, or what to set."""

import json
import os
import posixpath
import re
import sys
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from glob import escape
from pathlib import Path

from ruchat.config.settings import config_dir
from ruchat.core.checks import Failure
from ruchat.core.repository import is_secret_path
from ruchat.core.text import plain_text, regex
from ruchat.git.command import Git
from ruchat.git.hidden import hidden_among
from ruchat.git.worktree import Worktree
from ruchat.sandbox.links import real
from ruchat.sandbox.sandbox import Sandbox
from ruchat.sandbox.variables import LOGIN_IN_URL, inherited

MOST_NAMES = 40
_SETTINGS_BYTES = 100_000  # a larger file is data

_ABSENT = regex(
    r"(?i)no such file|ENOENT|not ?found|not exist|(cannot|can't|could not|couldn't|unable to|failed to)"
    r" (find|open|read|load|resolve|access|import)|No module named|cannot import"
)
_READ_ONLY = regex(r"(?i)read-only file system|EROFS")
_NAME = regex(r"""["'`]([^"'`\n]{1,300})["'`]|((?:[\w~.@+-]*/)+[\w.@+-]*\w|[\w-]*\.\w[\w.-]*\w)""")
_MODULE = regex(r"No module named '([\w.]+)'|cannot import name '(\w+)' from [^']*'([\w.]+)'")
_ENDINGS = ("", ".py", ".*.so", ".so", ".js", ".cjs", ".mjs", ".ts", ".json", ".node")
_HOLDS_A_SECRET = regex(r"""(?i)(secret|passw|token|api_?key|credential)\w*["']?\s*[:=]|PRIVATE KEY-----""")
_UNSET = regex(r"(?i)KeyError|environ|\benv\b|not (set|found|defined|present)|required|missing|undefined")
_REFUSED = regex(
    r"(?i)connection ?refused|ECONNREFUSED|Connect call failed|(could not|can't|failed to) connect"
)
_OFFLINE = regex(
    r"(?i)network is unreachable|ENETUNREACH|failure in name resolution|name or service not known"
    r"|EAI_AGAIN|could not (resolve|translate) host|UnknownHostException"
)
_SERVES = regex(r"\b([Bb]ind|[Ll]isten\w*|create_?[Ss]erver|start_server|\w*(HTTP|TCP)Server|NewServer)\(")
_PACKAGE = regex(
    r"No module named '(\w+)|Cannot find (?:module|package) '((?:@[\w.-]+/)?\w[\w.-]*)"
    r"|Failed to (?:resolve import|load url) \"?((?:@[\w.-]+/)?\w[\w.-]*)|no matching package named `([\w-]+)"
    r"|no required module provides package ([\w./-]+\w)"
)


@dataclass(frozen=True)
class Obstacle:
    link: str = ""  # a harmless path of the checkout, which takes it away
    hint: str = ""  # else what the user can set


def missing_packages(failures: Collection[Failure], paths: Collection[str]) -> tuple[str, ...]:
    named = {"".join(groups) for each in failures for groups in _PACKAGE.findall(each.summary)}
    own = {part.partition(".")[0] for path in paths for part in path.split("/")} if named else set()
    return tuple(sorted(named - own - sys.stdlib_module_names))


def _setting(line: str) -> str:
    return f"`{line}` under [sandbox] in {_shown(config_dir() / 'config.toml')}"


def _shown(path: Path) -> str:
    home = Path.home()
    return f"~/{path.relative_to(home)}" if path.is_relative_to(home) else str(path)


def _listed(item: str) -> str:
    return json.dumps([item], ensure_ascii=False)


@dataclass
class Obstacles:
    worktree: Worktree
    sandbox: Sandbox

    def behind(self, failure: Failure, folder: str, output: str) -> Obstacle | None:
        """`folder` is where its check ran, and `output` what that printed."""
        text = "\n".join([failure.summary, failure.detail, output[-3000:] * (failure.kind == "check")])
        places = [folder, "", *(posixpath.dirname(at.path) for at in reversed(failure.locations))]
        places += [posixpath.join(folder, "src")]
        found = (*self._files(text, list(dict.fromkeys(places))), *self._variables(failure, folder))
        return min((*found, *self._network(text, failure)), key=lambda each: not each.link, default=None)

    def _files(self, text: str, places: list[str]) -> Iterator[Obstacle]:
        for line in text.split("\n"):
            is_absent, is_read_only = bool(_ABSENT.search(line)), bool(_READ_ONLY.search(line))
            names = ["".join(groups) for groups in _NAME.findall(line)]
            names += [
                "/".join(filter(None, [a, c, b])).replace(".", "/") for a, b, c in _MODULE.findall(line)
            ]
            for name in names[:MOST_NAMES]:
                outside = Path(
                    os.path.normpath(self._checkout / places[0] / re.sub("^~/", f"{Path.home()}/", name))
                )
                if is_absent and self.sandbox.hides(outside):
                    risk = " It looks like a secret, and checks run the model's code." * is_secret_path(name)
                    setting = _setting(f"readable = {_listed(_shown(outside))}")
                    yield Obstacle(
                        hint=f"A check could not see {_shown(outside)}. To show it, add {setting}.{risk}"
                    )
                elif is_read_only and name.startswith("/") and not outside.is_relative_to(self._checkout):
                    there = next(each for each in (outside, *outside.parents) if os.path.isdir(each))  # noqa: PTH112
                    setting = _setting(f"writable = {_listed(_shown(there))}")
                    yield Obstacle(
                        hint=f"A check could not write to {_shown(there)}. To let it, add {setting}."
                    )
                elif path := self._left_out(name, places, _ENDINGS if is_absent else ("",)):
                    if self._is_harmless(path) and (is_absent or (self._checkout / path).is_file()):
                        yield Obstacle(link=path)
                    elif is_absent:
                        yield self._private(path)

    def _left_out(self, name: str, places: list[str], endings: tuple[str, ...]) -> str | None:
        """The file or folder of that name which the checkout has, and the worktree lacks as it is ignored."""
        name, links = name.removeprefix(f"{self._checkout}/"), self.sandbox.place.links
        for stem in (posixpath.normpath(posixpath.join(place, name)) for place in places):
            if stem.startswith(("/", "..", ".git/")) or stem in (".", ".git") or len(stem) > 250:
                continue
            for file in (file for ending in endings for file in self._checkout.glob(escape(stem) + ending)):
                path = file.relative_to(self._checkout).as_posix()
                is_there = any(f"{each}/".startswith(f"{path}/") for each in self.worktree.view.entries)
                if not is_there and not any(f"{path}/".startswith(f"{link}/") for link in links):
                    git = Git(self._checkout).with_env(GIT_LITERAL_PATHSPECS="0")
                    is_ignored = not git.call("check-ignore", "-q", f"./{path}", ok=(0, 1, 128)).returncode
                    return path if is_ignored or is_secret_path(path) else None
        return None

    def is_harmless_folder(self, path: str) -> bool:
        return self._left_out(path, [""], ("",)) == path and self._is_harmless(path)

    def _is_harmless(self, path: str) -> bool:
        source = self._checkout / path
        files = [each for each in (source, *source.rglob("*")) if each.is_file()]
        paths = [file.relative_to(self._checkout).as_posix() for file in files]
        repository = self.worktree.repository
        if real(source) != source or hidden_among(
            repository.git, paths, [self._checkout], with_gitignore=False
        ):
            return False
        # Settings, and not code that merely handles a token.
        small = (file for file in files if file.stat().st_size < _SETTINGS_BYTES and file.suffix != ".map")
        texts = (_text(file) for file in small if file == source or not file.suffix.endswith(("js", "ts")))
        return not any(_HOLDS_A_SECRET.search(text) or LOGIN_IN_URL.search(text) for text in texts)

    def _private(self, path: str) -> Obstacle:
        permit = _setting(f"readable = {_listed(_shown(self._checkout / path))}")
        return Obstacle(
            hint=f"A check needs {path}, which is not in git and may hold a secret. To let checks read it,"
            f" add `link = {_listed(path)}` to ruchat.toml{f', and {permit}' * is_secret_path(path)}."
        )

    def _variables(self, failure: Failure, folder: str) -> Iterator[Obstacle]:
        settings = self.sandbox.settings
        names = (
            re.findall(r"\b[A-Z][A-Z\d_]{2,}\b", failure.summary) if _UNSET.search(failure.summary) else []
        )
        for name in (
            name for name in names if name not in inherited(os.environ, settings.pass_env, settings.network)
        ):
            if name in os.environ:
                setting = _setting(f"pass_env = {_listed(name)}")
                yield Obstacle(hint=f"A check needs the variable {name}. To pass it on, add {setting}.")
            elif (path := self._left_out(".env", [folder, ""], ("", ".*"))) and re.search(
                rf"^(export )?{name}\s*=", _text(self._checkout / path), re.M
            ):
                yield self._private(path)

    def _network(self, text: str, failure: Failure) -> Iterator[Obstacle]:
        if self.sandbox.settings.network or not self.sandbox.contained:
            return
        sources = (_text(self.worktree.path / at.path) for at in failure.locations)
        if _OFFLINE.search(text) or (_REFUSED.search(text) and not any(map(_SERVES.search, sources))):
            yield Obstacle(
                hint="A check needs a server, and the sandbox has no network, not even your loopback."
                f" To open the whole network to checks, add {_setting('network = true')}."
            )

    @cached_property
    def _checkout(self) -> Path:
        return real(self.sandbox.place.checkout)


def _text(file: Path) -> str:
    return (plain_text(file.read_bytes()) or "") if file.is_file() and os.access(file, os.R_OK) else ""
