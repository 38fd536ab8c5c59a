"""Reads the findings of compilers, linters and formatters, with ids that ignore line numbers."""

import re
from collections.abc import Iterator

from ruchat.checks.reading import Reading, Run
from ruchat.core.text import regex

_FORMS = tuple(
    regex(form, re.M)
    for form in (
        r"^(?P<file>[^\s:][^:\n]*):(?P<line>\d+)(?::\d+)?:? (?!note:)(?P<message>\S.*)",
        r"^(?P<file>[^\s(][^(\n]*)\((?P<line>\d+),\d+\): (?P<message>.+)",  # tsc
        r"^(?P<message>\S.*)\n +--> (?P<file>.+?):(?P<line>\d+):\d+",  # rustc, ruff
        r"^(?:[Ww]ould reformat:?|\[warn\]|Diff in) (?P<file>.+?)(?:(?::| at line )\d+:)?$",
        r"^(?P<file>\S+\.\w+)$(?!\n +\d+:\d+ )",  # a bare list of unformatted files
    )
)
_STYLISH = regex(r"^(\S.*)\n((?: +\d+:\d+ .*\n?)+)", re.M)  # eslint
_STACK = regex(r"^Traceback |^ +at \S.*:\d+", re.M)


def read(run: Run) -> Reading | None:
    role = run.check.role
    if _STACK.search(run.output):
        return None
    reading = Reading(lists_passes=False)
    for file, line, message in dict.fromkeys(_findings(run.output)):
        locations = run.locate([(file, line)])
        # Other lines of a test suite hold values, which would give one failure ever new ids.
        if locations and (role != "tests" or re.match(r"(fatal )?error\b", message)):
            stable = re.sub(r"\b(lines? |:)\d+|\(\d+ ?[>/] ?\d+.*?\)", "", run.clean(message))
            reading.failures.append(
                run.failure(
                    run.numbered(f"{run.check.name}: {locations[0].path}: {stable[:200]}"),
                    message,
                    locations,
                    kind="diagnostic" if role == "compare" else "load",
                    hides=None if role == "compare" else "",
                )
            )
    return reading if reading.failures else None


def _findings(output: str) -> Iterator[tuple[str, str, str]]:
    for form in _FORMS:
        for found in form.finditer(output):
            parts = found.groupdict()
            yield parts["file"], parts.get("line", "1"), parts.get("message", "is not formatted")
    for file, block in _STYLISH.findall(output):
        for line, message in re.findall(r"(\d+):\d+ +(.*)", block):
            yield file, line, " ".join(message.split())
