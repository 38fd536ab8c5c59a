"""Notices a change to how the tests are run, and refuses one that could hide a failure."""

import configparser
import json
import re
import tomllib
from collections.abc import Callable, Iterator, Mapping

from ruchat.core.text import regex
from ruchat.edits.changes import Change
from ruchat.edits.document import RefusedError, excerpt
from ruchat.edits.guards.assessment import Assessment
from ruchat.edits.guards.suites import lost

_HOOKS = regex(r"\bpytest_\w+|\bcollect_ignore|\bautouse\b|\b(sys\.exit|os\._exit|sys\.modules)\b")
_MAKE_RULE = regex(r"^(?:[\w .-]* )?(?:tests?|check)(?:[-_ ][\w .-]*)?:.*(?:\n(?:\t.*|(?=\n)))*", re.M)

# Can turn a failure into a pass, and no comparison of results would show it.
_FORGES = regex(
    r"def pytest_(runtest_(call|protocol)|runtestloop|pyfunc_call|cmdline_main|report_teststatus)"
    r"|force_(result|exception)"
    r"|\.(outcome|exitstatus|testsfailed|obj|runtest) = |\b(sys\.exit|os\._exit)\b|--assert\b|\bpytest11\b"
    r"|debug-assertions|overflow-checks|\b(testRunner|runner|testResultsProcessor|testFailureExitCode)\b|^tool\.ruchat"
)
# Decides which tests run. Where the runner lists them, one that stops running is a regression anyway.
_SELECTS = regex(
    r"pytest_(collection\w*|ignore_collect|pycollect\w+|runtest_setup)|collect_ignore|(?<![\w-])-[kmptg]\b"
    r"|--(co|collect-only|ignore\S*|deselect|lf|last-failed|grep|test\w+)\b|testpaths|python_(files|classes|functions)"
    r"|norecursedirs|\b(test(Match|Regex|PathIgnorePatterns|NamePattern)|passWithNoTests|roots|exclude|include|ignore"
    r"|spec|f?grep|files|autotests|harness|default-members)\W*[=:]|^(lib\.(doc)?)?test\b"
)
# Changes what a test runs on, or what makes it fail.
_SURROUNDS = regex(
    r"autouse|sys\.modules|filterwarnings|-W\b|xfail_strict|setupFiles|moduleNameMapper|pytest_plugins"
    r"|\bsetattr\(|(?<= )(?!config\.)\w+\.\w+ = "
)
_SWALLOWS = regex(r"\|\||;|&$|\bexit\b|\t@?-|\.IGNORE|MAKEFLAGS|SHELL")


def _whole(text: str) -> list[str]:
    lines = map(str.strip, text.split("\n"))
    return [line for line in lines if line and not line.startswith(("#", "//"))]


def _flat(data: object, key: str = "") -> Iterator[str]:
    """One line for each value or option, with the keys that lead to it."""
    if isinstance(data, dict):
        for name, value in data.items():
            yield from _flat(value, f"{key}.{name}" if key else name)
    elif isinstance(data, list):
        for value in data:
            yield from _flat(value, key)
    else:
        yield from (f"{key} = {part}" for part in re.split(r"\s+(?=-)", str(data)))


def _under(keys: str, load: Callable[[str], object]) -> Callable[[str], list[str]]:
    return lambda text: [line for line in _flat(load(text) if text else {}) if re.match(keys, line)]


def _ini(text: str) -> object:
    parser = configparser.RawConfigParser(strict=False)
    parser.read_string(text)
    return {name: {key: _whole(value) for key, value in parser[name].items()} for name in parser.sections()}


def _scripts(text: str) -> list[str]:
    """What `npm test` runs, through any other scripts."""
    data = json.loads(text or "{}")
    scripts = data.get("scripts") if isinstance(data, dict) else None
    scripts = scripts if isinstance(scripts, dict) else {}
    names = [name for name in ("pretest", "test", "posttest") if name in scripts]
    for name in names:
        names += [other for other in scripts if other not in names and f"run {other} " in f"{scripts[name]} "]
    return [command.strip() for name in names for command in str(scripts[name]).split("&&")]


def _conftest(text: str) -> list[str]:
    statements = re.split(r"\n(?=[^\s)\]}])", re.sub(r"(?m)^(@.*)\n", r"\1 ", text))
    return [" ".join(_whole(statement)) for statement in statements if _HOOKS.search(statement)]


def _makefile(text: str) -> list[str]:
    rules = "".join(_MAKE_RULE.findall(text))
    used = {"SHELL", "MAKEFLAGS", *re.findall(r"\$[({](\w+)", rules)}
    settings = re.findall(r"(?m)^(\w+) *[:?+]?=(.*)", text)
    # Variables that list sources or compiler flags are the build's business.
    runs = [
        f"{name}={value}"
        for name, value in settings
        if name in used and re.search("TEST|SHELL|MAKEFLAGS|RUN", name)
    ]
    return [*re.findall(r"(?m)^\t.*", rules), *runs, *re.findall(r"\.IGNORE", text)]


# For each kind of file, the part of it that decides which tests run, and how.
_SETTINGS: dict[str, Callable[[str], list[str]]] = {
    r"\.?pytest\.ini|setup\.cfg|tox\.ini": _under(r"(tool:)?pytest\.", _ini),
    r"\.?pytest\.toml|pyproject\.toml": _under(r"(tool\.)?(pytest|ruchat)\.|.*pytest11", tomllib.loads),
    r"(jest|vitest|ava|karma)\.(config|conf|workspace)\.\w+|\.mocharc(\.\w+)?": _whole,
    r"\.cargo/config(\.toml)?|nextest\.toml": _whole,
    r"Cargo\.toml": _under(
        r"(profile\.)?test\.|lib\.(\w*test|harness)|\w+\.(autotests|default-members)", tomllib.loads
    ),
    r"package\.json": _under(r"(jest|mocha|ava|vitest)\.", json.loads),
    r"conftest\.py": _conftest,
}
_COMMANDS = {r"package\.json": _scripts, r"(GNU)?[Mm]akefile": _makefile}
_OFF_LIMITS = regex(r"(^|/)((site|user)customize\.py|ruchat\.(toml|json))$")


def check_runner_settings(change: Change, whole: Assessment) -> None:
    path = change.path
    if (
        change.deleted
        and "/" in path
        and not any(other.startswith(path.rpartition("/")[0]) for other in whole.remaining)
    ):
        return  # it goes with all that it was for
    was, now = _differences(_SETTINGS, change)
    dropped, added = _differences(_COMMANDS, change)
    is_planted = _OFF_LIMITS.search(path) or (change.created and path in ("pytest.py", "unittest.py"))
    if not (was or now or dropped or added or is_planted):
        return
    hiding = _gains(_FORGES, was, now) or _gains(_SWALLOWS, dropped, added)
    named = "" if whole.only_wants_green else whole.goal.text.lower()
    hiding += [command for command in dropped if not _is_found(command, f"{change.new}\n{named}")]
    if whole.only_wants_green or not whole.baseline.lists_tests:
        hiding += [line for line in (*now, *was) if _SELECTS.search(line)] + dropped
    surrounding = [line for line in (*now, *was) if _SURROUNDS.search(line)]
    if (is_planted or hiding or (surrounding and whole.only_wants_green)) and not whole.goal.configures(path):
        shown = hiding or surrounding
        raise RefusedError(
            "weakens_tests",
            f"The edit to {path} changes how the tests are run in a way that could hide a failure, and the "
            "goal does not ask for it. Change the code under test instead."
            + f"\n{excerpt(shown, 0, 4)}"
            * bool(shown),
        )
    whole.remark(f"The edit to {path} changes how the tests are run.")
    if surrounding:
        whole.doubt(path)


def _differences(
    readers: Mapping[str, Callable[[str], list[str]]], change: Change
) -> tuple[list[str], list[str]]:
    """The settings that go, and those that come."""
    sides: list[list[str]] = []
    for read in (read for names, read in readers.items() if re.search(rf"(^|/)({names})$", change.path)):
        for text in (change.old, change.new):
            try:
                sides.append(read(text))
            except (ValueError, RecursionError, configparser.Error):
                if not sides:
                    return [], []  # the edit mends a file that no runner could read
                sides.append([])
    return (lost(sides[0], sides[1]), lost(sides[1], sides[0])) if sides else ([], [])


def _gains(pattern: re.Pattern[str], old: list[str], new: list[str]) -> list[str]:
    known = {found[0] for line in old for found in pattern.finditer(line)}
    return [line for line in new if {found[0] for found in pattern.finditer(line)} - known]


def _is_found(command: str, text: str) -> bool:
    """Whether a command's program is in the text. `npm run x` is only a way to another command."""
    program = re.match(r"\s*(?:\w+=\S*\s+|npx |@)*(\S*)", command)
    return not program or program[1] in ("npm", "yarn", "pnpm") or program[1].partition("=")[0] in text
