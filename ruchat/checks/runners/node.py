"""node's own runner, which a probe joins from version 20."""

import re

from ruchat.checks.runner import SCRIPT, Ask, Check, Project, Runner, within
from ruchat.core.text import regex

_TEST_FILE = regex(r"(^|/)(test/.*|test|test-[^/]*|[^/]*[._-]test)\.[cm]?js$")
_ASSERTS = regex(r"""["'](node:test|(node:)?assert[/\w]*)["']""")
_PROBES = r"--require \"$RUCHAT_PROBE/watchdog.cjs\" --test-reporter \"$RUCHAT_PROBE/reporter.cjs\""


class NodeTest(Runner):
    name = "node"
    command = "node --test"
    suffixes = SCRIPT
    order = 35
    takes_files = True
    programs = ("node",)
    in_recipe = r"\bnode\b"

    def detect(self, project: Project) -> list[Check]:
        taken = [check.folder for check in project.suites if check.runner.suffixes == SCRIPT]
        files = [p for p in project.paths if _TEST_FILE.search(p) and not any(within(p, f) for f in taken)]
        tests = [f"./{path}" for path in files if _ASSERTS.search(project.text(path))]
        return [self.suite("", everything=tests)] if tests else []

    async def preamble(self, project: Project, commands: str, ask: Ask) -> str:
        scripts = [project.text(p) for p in project.paths if p.endswith(("package.json", "akefile"))]
        has_reporter = "--test-reporter" in "".join([commands, *scripts])
        if has_reporter or not any(path.endswith(("js", "ts")) for path in project.paths):
            return ""
        version = re.match(r"v(\d+)", await ask(["node", "--version"]))
        return f'export NODE_OPTIONS="{_PROBES} $NODE_OPTIONS"' if version and int(version[1]) >= 20 else ""
