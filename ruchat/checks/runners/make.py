"""A Makefile's `test` or `check` goal, unless it wraps a suite that was found already."""

import re
from collections.abc import Iterator

from ruchat.checks.runner import Check, Project, Runner, outermost
from ruchat.checks.runners import built_in


class Make(Runner):
    name = "make"
    markers = ("GNUmakefile", "makefile", "Makefile")
    order = 90
    programs = ("make",)

    def detect(self, project: Project) -> Iterator[Check]:
        others = [*built_in(), *(check.runner for check in project.suites)] if project.suites else []
        for folder in outermost(project.folders_with(*self.markers)):
            text = "\n".join(project.text(folder, name) for name in self.markers)
            goals = [goal for goal in ("test", "check") if re.search(rf"^{goal}\s*:(?!=)", text, re.M)]
            if goals and not any(each.in_recipe and re.search(each.in_recipe, text, re.I) for each in others):
                yield self.suite(folder, f"make {goals[0]}")
