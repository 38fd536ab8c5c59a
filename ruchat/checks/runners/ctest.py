"""CMake and CTest, in a build folder of ruchat's own that has the options of the user's."""

import hashlib
import os
import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from ruchat.checks.reading import REPORTS, CheckRun, Reading
from ruchat.checks.runner import Check, Project, Runner, outermost, within
from ruchat.core.text import regex

_HAS_TESTS = regex(r"(?i)\b(enable_testing\s*\(|include\s*\(\s*CTest)")
_TEST_OPTION = regex(r"(?i)\boption\s*\(\s*(\w*(?:BUILD|ENABLE|WITH)_(?:UNIT_?)?TEST(?:S|ING)?)\s")
_CHOSEN = regex(
    r"^((?!CMAKE_|CPACK_|FETCHCONTENT_)\w+:(?:BOOL|UNINITIALIZED)"
    r"|CMAKE_(?:BUILD_TYPE|PREFIX_PATH|TOOLCHAIN_FILE|POLICY_VERSION_MINIMUM|C(?:XX)?_(?:COMPILER|FLAGS|STANDARD)):\w+)=.+",
    re.M,
)
_LACKING = regex(
    r"^.*(Could NOT find|Could not find a package|No CMAKE_\w+_COMPILER|or higher is required).*", re.M
)


class CTest(Runner):
    name = "ctest"
    markers = ("CMakeLists.txt",)
    reports = (f"{REPORTS}ctest.xml",)
    suffixes = (".c", ".h", ".cc", ".hh", ".cpp", ".hpp", ".cxx", ".hxx")
    order = 60
    compiles = True
    programs = ("cmake", "ctest")
    in_recipe = r"\b(cmake|ctest)\b"
    no_tests = "^No tests were found"
    test_words = ("ctest",)

    def detect(self, project: Project) -> Iterator[Check]:
        for folder in outermost(project.folders_with(*self.markers)):
            files = (path for path in project.paths if within(path, folder) and path.endswith(self.markers))
            recipes, build = project.text(folder, "Makefile"), _users_build(project, folder)
            is_left_to_make = re.search(r"^(test|check)\s*:", recipes, re.M) and "cmake" not in recipes
            if any(_HAS_TESTS.search(project.text(path)) for path in files) and (
                build or not is_left_to_make
            ):
                options = _options(project, folder, build)
                ours = f'"$RUCHAT_CMAKE/{hashlib.sha256(repr((folder, options)).encode()).hexdigest()[:12]}"'
                steps = (
                    f"cmake -S . -B {ours} {shlex.join(options)}",
                    f"cmake --build {ours} --parallel {os.cpu_count() or 1}",
                    f'ctest --test-dir {ours} --output-on-failure --output-junit "{self.reports[0]}"',
                )
                yield self.suite(folder, " && ".join(steps))

    def links(self, project: Project) -> list[str]:
        builds = (_users_build(project, folder) for folder in outermost(project.folders_with(*self.markers)))
        return [each.relative_to(project.checkout).as_posix() for build in builds for each in _fetched(build)]

    def select(self, check: Check, paths: Sequence[str], names: Sequence[str]) -> list[str]:
        return []

    def variables(self, check: Check, cache: Path, offline: bool) -> dict[str, str]:
        return {"RUCHAT_CMAKE": str(cache / "cmake")}

    def read(self, run: CheckRun) -> Reading | None:
        if "Configuring incomplete" in run.output and (lacking := _LACKING.search(run.output)):
            return Reading(
                problem=f"{run.clean(lacking[0]).strip()}. Configure the project in the checkout once."
            )
        return super().read(run)


def _users_build(project: Project, folder: str) -> Path | None:
    home = project.checkout / folder
    caches = [
        file for pattern in ("*", "build/*", "out/build/*") for file in home.glob(f"{pattern}/CMakeCache.txt")
    ]
    return max(caches, key=lambda file: file.stat().st_mtime).parent if caches else None


def _fetched(build: Path | None) -> list[Path]:
    return sorted(build.glob("_deps/*-src")) if build else []


def _options(project: Project, folder: str, build: Path | None) -> list[str]:
    cache = (build / "CMakeCache.txt").read_text(encoding="utf-8", errors="replace") if build else ""
    options = [found[0] for found in _CHOSEN.finditer(cache)]
    options += [
        f"{name}=ON" for name in _TEST_OPTION.findall(project.text(posixpath.join(folder, "CMakeLists.txt")))
    ]
    options += [f"FETCHCONTENT_SOURCE_DIR_{each.name[:-4].upper()}={each}" for each in _fetched(build)]
    return [f"-D{option}" for option in options]
