"""Maven, read from Surefire's reports."""

import posixpath
import re
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from ruchat.checks.formats import read_junit
from ruchat.checks.reading import CheckRun, Reading
from ruchat.checks.runner import JVM, Check, Project, Runner, outermost
from ruchat.core.text import regex

_UNFETCHED = regex(
    r"^\[ERROR\].*(offline mode|could not be resolved|Could not create local repository).*", re.M
)
# Your settings.xml is hidden, so Maven must not ask through which of its mirrors an artifact came.
_OFFLINE = " --offline -Daether.enhancedLocalRepository.trackingFilename=_unrecorded"


class Maven(Runner):
    name = "maven"
    markers = ("pom.xml",)
    reports = ("**/target/surefire-reports/TEST-*.xml", "**/target/failsafe-reports/TEST-*.xml")
    suffixes = JVM
    order = 40
    compiles = True
    programs = ("mvn", "java")
    in_recipe = r"\bmvnw?\b"
    test_words = ("mvn", "mvnw")

    def detect(self, project: Project) -> Iterator[Check]:
        for folder in outermost(project.folders_with(*self.markers)):
            is_fetched = (Path.home() / ".m2/wrapper").is_dir() or not shutil.which("mvn")
            program = "sh ./mvnw" if project.has(folder, "mvnw") and is_fetched else "mvn"
            yield self.suite(folder, f"{program} --batch-mode --fail-at-end test")

    def select(self, check: Check, paths: Sequence[str], names: Sequence[str]) -> list[str]:
        classes = [posixpath.splitext(posixpath.basename(path))[0] for path in paths]
        classes += [f"{name}$*" for name in classes]  # a name does not stand for its nested classes
        return [
            f"-Dtest={','.join(classes)}",
            "-Dsurefire.failIfNoSpecifiedTests=false",
            "-DfailIfNoTests=false",
        ]

    def collects(self, check: Check, path: str, groups: set[str]) -> bool:
        return path in groups

    def variables(self, check: Check, cache: Path, offline: bool) -> dict[str, str]:
        return {"RUCHAT_MAVEN": _OFFLINE * offline}

    def instrument(self, line: str, imports: Path) -> str:
        return re.sub(r"(?<![\w.-])mvnw?(?= )", r"\g<0> $RUCHAT_MAVEN", line)

    def read(self, run: CheckRun) -> Reading | None:
        if "mvn" not in run.check.line and "[INFO] Scanning for projects" not in run.output:
            return None
        if unfetched := _UNFETCHED.search(run.output):
            said = run.clean(unfetched[0]).removeprefix("[ERROR] ")[:300]
            return Reading(problem=f"{said}. Run `mvn test` in the checkout once.")
        return read_junit(run, self.reports) or Reading()
