"""Reads what pytest and unittest print, for a command that the probes cannot get into."""

import re

from ruchat.checks.reading import Reading, Run, gist
from ruchat.core.text import regex

_UNITTEST = regex(r"^={70}\n(?:FAIL|ERROR): (\w+) \(([\w.]+)\).*\n((?:(?!={70}|Ran \d+ test).*\n)*)", re.M)
_PYTEST = regex(r"^(?:FAILED|ERROR) (\S+\.py)((?:::[^\s\[]+)(?:\[.*?\])?)?(?: - (.*))?$", re.M)
_SECTION = regex(r"^_+ (?:ERROR (?:collecting|at \w+ of) )?(.+?) _+\n((?:(?!_+ .+ _+$|={5}).*\n)*)", re.M)


def read(run: Run) -> Reading | None:
    reading = Reading(lists_passes=False)
    for name, holder, body in _UNITTEST.findall(run.output):
        if "_FailedTest" in holder:
            id = run.qualified(name)
            reading.failures.append(run.failure(id, gist(body), run.frames(body), kind="load", hides=""))
        else:
            id = run.qualified(f"{holder.removesuffix('.' + name)}.{name}")
            reading.failures.append(run.failure(id, gist(body), run.frames(body), name=name))
    sections = dict(_SECTION.findall(run.output))
    for file, title, said in _PYTEST.findall(run.output):
        body = sections.get(title[2:].replace("::", ".") or file, "")
        message = "\n".join(re.findall(r"^E +(.*)", body, re.M)) or said
        path = run.path(file)
        reading.failures.append(
            run.failure(
                (path or file) + title,
                gist(message),
                run.frames(body),
                kind="test" if title else "load",
                hides=None if title else "",
                path=path,
                name=title.partition("[")[0].rpartition("::")[2] or None,
            )
        )
    return reading if reading.failures else None
