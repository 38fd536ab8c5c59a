"""tox's variables and, where it starts a runner of the project's own, its command.

tox and nox themselves would install packages, so their environments are used without them.
"""

import configparser
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ruchat.checks.runner import PYTHON, Ask, Check, Project, Runner, outermost
from ruchat.core.text import regex

_OWN_RUNNER = regex(
    r"(?:python[\d.]* (?:-\S+ )*|django-admin )(?:django |\S*manage\.py )?(?:test\b|\S*run_?tests\.py)"
)
_PLAIN = (
    (r"\{posargs(?::([^{}]*))?\}", r"\1"),
    (r"\{(toxinidir|tox_root)\}", "."),
    (r"\{env_?bin_?dir\}/|^\./(?=\S+\.py)", ""),
    (r"\{env_?python\}|^(python -m )?coverage run( --\S+| -[ap])*", "python"),
    (r"\{/\}", "/"),
    (r"\{:\}", ":"),
    (r"\{env:\w+:([^{}]*)\}", r"\1"),
)
_PASSED = "testenv.pass_env+=PYTHONPATH;testenv.pass_env+=RUCHAT_*;testenv.pass_env+=PYTHONDONTWRITEBYTECODE"


class Tox(Runner):
    name = "tox"
    markers = ("tox.ini",)
    suffixes = PYTHON
    order = 8

    def detect(self, project: Project) -> Iterator[Check]:
        for folder in outermost(project.folders_with(*self.markers)):
            lines = _lines(project, folder, "commands")
            if not any("pytest" in line for line in lines) and not _lines(project, folder, "changedir"):
                yield from (self.suite(folder, line) for line in list(filter(_OWN_RUNNER.match, lines))[:1])

    async def preamble(self, project: Project, commands: str, ask: Ask) -> str:
        lines = [line for key in ("setenv", "set_env") for line in _lines(project, "", key)]
        pairs = (
            found
            for line in lines
            if (found := re.fullmatch(r"(?!\w*PATH|COVERAGE|PIP)(\w+) *= *(.*)", line))
        )
        exports = (
            f'[ -n "${name}" ] || export {name}={shlex.quote(value)}'
            for name, value in (p.groups() for p in pairs)
        )
        return "" if commands else "\n".join(exports)

    def variables(self, check: Check, cache: Path, offline: bool) -> dict[str, str]:
        own = {"TOX_SKIP_PKG_INSTALL": "1", "TOX_OVERRIDE": _PASSED}
        return own if re.search(r"\b(tox|make)\b", check.line) else {}

    def instrument(self, line: str, imports: Path) -> str:
        return re.sub(r"(?<![\w./-])nox(?= |$)(?!.* (-R|--no-install|--reuse|-r\b))", "nox -R", line)


def _lines(project: Project, folder: str, key: str) -> list[str]:
    """Of [testenv], but for those that hold for only some environments or need tox to fill them in."""
    settings = configparser.RawConfigParser(strict=False)
    with suppress(configparser.Error):
        settings.read_string(project.text(folder, "tox.ini"))
    lines = settings.get("testenv", key, fallback="").replace("\\\n", " ").split("\n")
    for pattern, plain in _PLAIN:
        lines = [re.sub(pattern, plain, line).strip() for line in lines]
    return [line for line in lines if line and "{" not in line and not re.match(r"[\w!,.-]+: ", line)]
