"""Notices a change to how the tests are run."""

import configparser
import json
import re
import tomllib
from collections.abc import Callable

from ruchat.core.regex import regex
from ruchat.edits.changes import Change
from ruchat.edits.permissions import Permissions
from ruchat.edits.refusal import RefusedError

_HOOKS = regex(r"\bpytest_\w+|\bcollect_ignore|\bautouse\b|\b(sys\.exit|os\._exit|sys\.modules)\b")
_MAKE_RULE = regex(r"^(?:[\w .-]* )?(?:tests?|check)(?:[-_ ][\w .-]*)?:.*(?:\n(?:\t.*|(?=\n)))*", re.M)


def _whole(text: str) -> object:
    return [
        line.strip()
        for line in text.split("\n")
        if line.strip() and not line.lstrip().startswith(("#", "//"))
    ]


def _at(data: object, *keys: str) -> object:
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data


def _pyproject(text: str) -> object:
    data = tomllib.loads(text)
    return [_at(data, "tool", name) for name in ("pytest", "tox", "ruchat")], _at(
        data, "project", "entry-points", "pytest11"
    )


def _cargo(text: str) -> object:
    data = tomllib.loads(text)
    switches = [_at(data, "lib", name) for name in ("test", "doctest", "harness")]
    return (
        data.get("test"),
        switches,
        _at(data, "package", "autotests"),
        _at(data, "profile", "test"),
        _at(data, "workspace", "default-members"),
    )


def _package(text: str) -> object:
    data = json.loads(text or "{}")
    scripts = _at(data, "scripts")
    named = scripts.items() if isinstance(scripts, dict) else ()
    tests = {name: command for name, command in named if re.match(r"(pre|post)?test\b", name)}
    called = {name: command for name, command in named if f"run {name}" in str(tests)}
    return tests, called, [_at(data, name) for name in ("jest", "mocha", "ava", "vitest")]


def _ini(text: str) -> object:
    parser = configparser.RawConfigParser(strict=False)
    parser.read_string(text)
    return {name: dict(parser[name]) for name in parser.sections() if re.search("pytest|testenv", name)}


def _conftest(text: str) -> object:
    statements = re.split(r"\n(?=[^\s)\]}])", re.sub(r"(?m)^(@.*)\n", r"\1 ", text))
    return [_whole(statement) for statement in statements if _HOOKS.search(statement)]


def _makefile(text: str) -> object:
    rules = [rule.strip() for rule in _MAKE_RULE.findall(text)]
    used = {"SHELL", "MAKEFLAGS", *re.findall(r"\$[({](\w+)", "".join(rules))}
    settings = re.findall(r"(?m)^(\w+) *[:?+]?=(.*)", text)
    # Variables that list sources or compiler flags are the build's business.
    runs = [pair for pair in settings if pair[0] in used and re.search("TEST|SHELL|MAKEFLAGS|RUN", pair[0])]
    return rules, runs, ".IGNORE" in text


# For each kind of file, the part of it that decides which tests run, and how.
_SETTINGS: dict[str, Callable[[str], object]] = {
    r"\.?pytest\.(ini|toml)|(jest|vitest|ava|karma)\.(config|conf|workspace)\.\w+|\.mocharc(\.\w+)?": _whole,
    r"noxfile\.py|(site|user)customize\.py|\.cargo/config(\.toml)?|nextest\.toml|ruchat\.(toml|json)": _whole,
    r"pyproject\.toml": _pyproject,
    r"Cargo\.toml": _cargo,
    r"package\.json": _package,
    r"setup\.cfg|tox\.ini": _ini,
    r"conftest\.py": _conftest,
    r"(GNU)?[Mm]akefile": _makefile,
}


def check_runner_settings(change: Change, goal: Permissions) -> None:
    shadows_runner = change.created and change.path in ("pytest.py", "unittest.py")
    readers = [read for names, read in _SETTINGS.items() if re.search(rf"(^|/)({names})$", change.path)]
    if (shadows_runner or any(_differs(read, change) for read in readers)) and not goal.configures(
        change.path
    ):
        raise RefusedError(
            "weakens_tests",
            f"The edit to {change.path} changes how the tests are run, which the goal does not ask for. "
            "Change the code under test instead.",
        )


def _differs(read: Callable[[str], object], change: Change) -> bool:
    unreadable = (ValueError, RecursionError, configparser.Error)
    try:
        before = read(change.old)
    except unreadable:
        return False  # the edit mends a file that no runner could read
    try:
        return read(change.new) != before
    except unreadable:
        return True
