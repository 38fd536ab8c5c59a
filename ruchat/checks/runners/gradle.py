"""Gradle, read from its JUnit reports. It gets a home of its own, and reads the user's dependencies."""

import posixpath
import re
from collections.abc import Iterator
from pathlib import Path

from ruchat.checks.formats import read_junit
from ruchat.checks.reading import CheckRun, Reading
from ruchat.checks.runner import JVM, Check, Project, Runner, outermost
from ruchat.core.checks import Failure
from ruchat.core.text import regex

_UNFETCHED = regex(
    r"^.*(No cached version|in offline mode|Could not resolve all|was not found in any of).*", re.M
)
_WENT_WRONG = regex(r"^\* What went wrong:\n((?:.+\n)+)", re.M)


class Gradle(Runner):
    name = "gradle"
    markers = ("settings.gradle", "settings.gradle.kts", "build.gradle", "build.gradle.kts")
    reports = ("**/test-results/**/TEST-*.xml",)
    suffixes = JVM
    order = 45
    compiles = True
    programs = ("gradle", "java")
    in_recipe = r"\bgradlew?\b"
    test_words = ("gradle", "gradlew")

    def detect(self, project: Project) -> Iterator[Check]:
        for folder in outermost(project.folders_with(*self.markers)):
            url = project.text(folder, "gradle/wrapper/gradle-wrapper.properties")
            is_fetched = any(
                f"/{each.name}.zip" in url for each in Path.home().glob(".gradle/wrapper/dists/*")
            )
            program = "sh ./gradlew" if project.has(folder, "gradlew") and is_fetched else "gradle"
            yield self.suite(folder, f"{program} --continue --console=plain test")

    def variables(self, check: Check, cache: Path, offline: bool) -> dict[str, str]:
        if not re.search("gradle|make", check.line):
            return {}
        theirs, ours = Path.home() / ".gradle", cache / "gradle"
        for part in (each for each in theirs.glob("wrapper/dists/*/*/*") if each.suffix != ".lck"):
            link = ours / part.relative_to(theirs)  # the wrapper locks a file beside these
            link.parent.mkdir(parents=True, exist_ok=True)
            if not link.is_symlink():
                link.symlink_to(part)
        shared = str(theirs / "caches") * (theirs / "caches/modules-2").is_dir()
        return {
            "GRADLE_USER_HOME": str(ours),
            "GRADLE_RO_DEP_CACHE": shared,
            "RUCHAT_GRADLE": "--offline" * offline,
        }

    def instrument(self, line: str, imports: Path) -> str:
        # A test task that is up to date writes no report.
        script = imports / "rerun.gradle"
        script.write_text("allprojects { tasks.withType(Test) { outputs.upToDateWhen { false } } }\n")
        options = (
            f' $RUCHAT_GRADLE --no-daemon --no-build-cache -I "$RUCHAT_REPORTS/{imports.name}/{script.name}"'
        )
        return re.sub(r"(?<![\w.-])gradlew?(?= )", lambda found: found[0] + options, line)

    def collects(self, check: Check, path: str, groups: set[str]) -> bool:
        return posixpath.normpath(path) in groups

    def read(self, run: CheckRun) -> Reading | None:
        if "gradle" not in run.check.line and "> Task :" not in run.output:
            return None
        if run.exit_code and (unfetched := _UNFETCHED.search(run.output)):
            said = run.clean(unfetched[0]).strip(" >.")[:300]
            return Reading(problem=f"{said}. Run `gradle test` in the checkout once.")
        return read_junit(run, self.reports) or Reading(failures=list(_unconfigured(run)))


def _unconfigured(run: CheckRun) -> Iterator[Failure]:
    """Gradle lists causes outermost first. A failed task is left to its compiler's own messages."""
    found = _WENT_WRONG.search(run.output)
    if found and not found[1].startswith("Execution failed for task"):
        causes = [line.strip(" >") for line in found[1].strip().split("\n") if line.lstrip().startswith(">")]
        where = run.locate(re.findall(r"file '(.+)' line: (\d+)", run.output))
        yield run.failure(run.check.name, "\n".join(causes[::-1]) or found[1], where, kind="check", hides="")
