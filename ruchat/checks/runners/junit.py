"""JUnit XML that any command writes, in the worktree or under $RUCHAT_REPORTS."""

from ruchat.checks.formats import read_junit
from ruchat.checks.reading import REPORTS, CheckRun, Reading
from ruchat.checks.runner import Runner


class AnyReport(Runner):
    name = "junit"
    order = 99

    def read(self, run: CheckRun) -> Reading | None:
        if run.is_reported or run.check.runner.compiles:
            return None
        return read_junit(run, (f"{REPORTS}*.xml", "**/*.xml"), holding=b"<testsuite")
