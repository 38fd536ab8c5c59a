"""A goal's examples, run as checks."""

import shlex

from ruchat.core.checks import CheckResult
from ruchat.core.examples import Example
from ruchat.core.regex import regex
from ruchat.workspace.checks.check import Check

COMPLAINT = "example failed: "  # as the probes print it
_STILL_TO_COME = regex(
    "has no attribute|No module named|argument|not export|not a function|Cannot find module"
)
_PROGRAMS = {
    "python": '"${RUCHAT_PYTHON:-python3}" -m ruchat_probe.example',
    "javascript": 'node "$RUCHAT_PROBE/example.cjs"',
}


def check_for(example: Example) -> Check:
    return Check(
        example.name, f"{_PROGRAMS[example.language]} {shlex.quote(example.model_dump_json())}", "example"
    )


def is_a_wish(example: Example, before: CheckResult) -> bool:
    """One that holds already may describe the bug, and one that cannot be run may be shorthand."""
    _, is_stuck, why = before.output.partition(f"{COMPLAINT}cannot run ")
    is_runnable = not is_stuck or (example.is_new and _STILL_TO_COME.search(why) is not None)
    return before.status == "failed" and is_runnable
