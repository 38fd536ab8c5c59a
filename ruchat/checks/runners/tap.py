"""Reads the Test Anything Protocol, as mocha, ava, tape, tap, bats and node print it."""

import re
import textwrap

from ruchat.checks.reading import Reading, Run, diff_sides
from ruchat.core.text import regex

_POINT = regex(r"^ *(not )?ok \d+(?: -)? ?(.*?)(?: +# *((?i:skip|todo))\b.*| # time=.*)?$", re.M)


def read(run: Run) -> Reading | None:
    if not re.search(r"^(TAP version \d+|1\.\.\d+)$", run.output, re.M):
        return None
    before, *parts = _POINT.split(run.output)
    reading, group = Reading(), ""
    from_tape = "\n# pass  " in run.output
    for index in range(0, len(parts), 4):
        failed, name, directive, after = parts[index : index + 4]
        # tape names assertions, under a comment that names the test.
        group = [group, *re.findall(r"^# (.+)", before, re.M)][-1] if from_tape else ""
        id, before = run.numbered(run.qualified(f"{group} > {name}" if group else name)), after
        if directive:
            reading.skipped.append(id)
        elif not failed:
            reading.passed.append(id)
        elif "subtestsFailed" not in after:
            block = textwrap.dedent(re.split(r"(?m)^\S", after)[0])
            reading.failures.append(run.failure(id, _message(block), run.frames(block), name=group or name))
    return reading if parts else None


def _field(block: str, *names: str) -> str:
    found = re.search(rf"^( *)(?:{'|'.join(names)}):(?: [|>]-?)?(.*(?:\n\1 +.*)*)", block, re.M)
    return " ".join(found[2].split()) if found else ""


def _message(block: str) -> str:
    expected, actual = _field(block, "expected", "wanted"), _field(block, "actual", "found")
    if expected and actual:
        return f"expected {expected[:90]}, got {actual[:90]}"
    if sides := re.search(r"\(- actual, \+ expected\).*\n +- (.*)\n +\+ (.*)", block):  # ava
        return f"expected {sides[2][:90]}, got {sides[1][:90]}"
    said = _field(block, "message", "error") if block.lstrip().startswith("---") else ""
    said = said.strip("'") or _field(block, "details")
    return said or diff_sides(block) or re.sub(r":\n\s*", ": ", block.strip(), count=1)
