"""`go test`, which is read with or without -v."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from ruchat.checks.reading import CheckRun, Reading, hang_message
from ruchat.checks.runner import Check, Project, Runner
from ruchat.core.checks import Failure, FailureKind
from ruchat.core.repository import is_test_path
from ruchat.core.text import regex

_PACKAGE = regex(r"^(ok  |FAIL|\?   )\t(\S+)[\t ](.*)$", re.M)
_ERROR = regex(r"^(?:vet: )?(\S+\.go):(\d+):\d+: (.*(?:\n\t.*)*)", re.M)
_MARK = regex(r"\s*(?:=== (?:RUN|CONT|NAME|PAUSE)|--- (PASS|FAIL|SKIP):) +(\S+)")
_LOG = regex(r"^\s*(\S+\.go):(\d+): ?", re.M)
_CRASH = regex(r"^(?:panic|fatal error): .*", re.M)
_TIMEOUT = regex(r"test timed out after (\S+)\n\s*running tests:((?:\n\t+\S+ \(\S+\))+)")
_OFFLINE = regex(r"^.*(module lookup disabled|missing go\.sum entry|requires go >=).*", re.M)


class Go(Runner):
    name = "go"
    command = 'go test -v -count=1 -timeout="$RUCHAT_TEST_SECONDS"s'
    suffixes = (".go",)
    order = 25
    compiles = True
    programs = ("go",)
    in_recipe = r"(\bgo|\(GO\w*\)) test"

    def detect(self, project: Project) -> list[Check]:
        return [self.suite(folder, everything=["./..."]) for folder in project.folders_with("go.mod")]

    def select(self, check: Check, paths: Sequence[str], names: Sequence[str]) -> list[str]:
        folders = (posixpath.dirname(path) if path.endswith(".go") else path for path in paths)
        return sorted({f"./{check.relative(folder or '.')}" for folder in folders})

    def collects(self, check: Check, path: str, groups: set[str]) -> bool:
        folder = posixpath.dirname(check.relative(path))
        return not folder or any(package.endswith(f"/{folder}") for package in groups)

    def names_in(self, path: str, text: str) -> list[str]:
        return re.findall(r"^func ((?:Test|Example|Fuzz)\w*)", text, re.M)

    def variables(self, check: Check, cache: Path, offline: bool) -> dict[str, str]:
        return {"GOCACHE": str(cache / "go-build"), "GOPROXY": "off" * offline}

    def instrument(self, line: str, imports: Path) -> str:
        if re.search(r"[|>]|-timeout", line):  # something else reads the output, or sets the limit
            return line
        return re.sub(r"(?:^|(?<=&& ))go test\b", r'go test -v -timeout="$RUCHAT_TEST_SECONDS"s', line)

    def read(self, run: CheckRun) -> Reading | None:
        if offline := _OFFLINE.search(run.output):
            return Reading(problem=f"{run.clean(offline[0])}. Run `go mod download` in the checkout.")
        parts = _PACKAGE.split(run.output)
        if len(parts) == 1:
            return None
        reading = Reading(lists_passes="=== RUN" in run.output or " -v " in run.check.line)
        reading.failures += _errors(run)
        for index in range(0, len(parts) - 1, 4):
            text, status, package, note = parts[index : index + 4]
            if seconds := re.match(r"([\d.]+)s", note):
                reading.slowest = max(reading.slowest, 0 if "timed out" in text else float(seconds[1]))
                _read_package(run, reading, package, text, failed=status == "FAIL")
        return reading


def _errors(run: CheckRun) -> Iterator[Failure]:
    errors = _ERROR.findall(run.output) if re.search(r"\[(build|setup) failed\]", run.output) else []
    for file, line, message in dict.fromkeys(errors):
        stable = re.sub(r":\d+:\d+", "", message.partition("\n")[0])
        id = run.numbered(f"{run.inside(file) or file}: {stable}")
        yield run.failure(id, message, run.locate([(file, line)]), kind="load", hides="")


def _seconds(duration: str) -> float:
    units = {"h": 3600, "m": 60, "s": 1, "ms": 0.001}
    return sum(float(n) * units[unit] for n, unit in re.findall(r"([\d.]+)(ms|[hms])", duration))


def _read_package(run: CheckRun, reading: Reading, package: str, text: str, failed: bool) -> None:
    crash = _CRASH.search(text) if failed else None
    outcomes: dict[str, str | None] = {}
    logs: defaultdict[str, str] = defaultdict(str)
    current = ""
    for line in text[: crash.start() if crash else None].split("\n"):
        if mark := _MARK.match(line):
            current = mark[2]
            outcomes[current] = mark[1] or outcomes.get(current)
        elif line not in ("FAIL", "PASS"):
            logs[current] += line + "\n"
    reading.passed += [f"{package}::{name}" for name, outcome in outcomes.items() if outcome == "PASS"]
    reading.skipped += [f"{package}::{name}" for name, outcome in outcomes.items() if outcome == "SKIP"]
    failing = [name for name, outcome in outcomes.items() if outcome == "FAIL"]
    if crash or (failed and (not failing or None in outcomes.values())):
        # A crash ends the package's run, in the test that was last heard of.
        culprit = current if outcomes.get(current) in (None, "FAIL") else ""
        said = text[crash.start() :] if crash else logs[current]
        reading.failures.append(_crash(run, reading, package, culprit, said))
    for name in failing:
        if logs[name].strip() or not any(other.startswith(name + "/") for other in failing):
            reading.failures.append(_logged(run, package, name, logs[name]))


def _folder(run: CheckRun, package: str) -> str:
    """The longest folder with tests that the package's import path ends in."""
    folders = {posixpath.dirname(path) for path in run.paths if path.endswith("_test.go")}
    fitting = [one for one in folders if package.endswith("/" + run.check.relative(one or "."))]
    return max(fitting, key=len, default=run.check.folder)


def _test_file(run: CheckRun, package: str, function: str) -> str | None:
    folder = _folder(run, package)
    tests = [path for path in run.paths if path.endswith("_test.go") and posixpath.dirname(path) == folder]
    defined = run.defining(rf"^func {re.escape(function)}\(", tests)
    return defined.path if defined else None


def _logged(run: CheckRun, package: str, name: str, log: str) -> Failure:
    function, folder = name.partition("/")[0], run.check.relative(_folder(run, package) or ".")
    locations = run.locate((posixpath.join(folder, file), line) for file, line in _LOG.findall(log)[:1])
    message = re.sub(r"(?m)^\s+|^\s*Error Trace:.*", "", _LOG.sub("", log)).strip()
    if sides := re.search(r"expected: (.*)\nactual *: (.*)", message):  # testify
        message = f"expected {sides[1]}, got {sides[2]}"
    path = _test_file(run, package, function)
    return run.failure(f"{package}::{name}", message, locations, path=path, name=function)


def _crash(run: CheckRun, reading: Reading, package: str, name: str, text: str) -> Failure:
    message = re.sub(r" \[recovered.*", "", _LOG.sub("", text).strip().partition("\n")[0])
    timeout = _TIMEOUT.search(text)
    if timeout:
        running = re.findall(r"(\S+) \((\S+)\)", timeout[2])
        name, spent = running[-1]
        reading.cut_short |= _seconds(spent) < _seconds(timeout[1]) / 2
    stacks = (run.frames(stack) for stack in text.split("\n\n") if "testing.(*M).Run" not in stack)
    # A timeout prints every goroutine; the one to blame has left the test's own file.
    locations = max(stacks, key=lambda s: (any(not is_test_path(at.path) for at in s), bool(s)), default=[])
    id, function = f"{package}::{name}" if name else package, name.partition("/")[0] or None
    path = _test_file(run, package, function) if function else None
    kind: FailureKind = "hang" if timeout else "test" if name else "load"
    message = hang_message() if timeout else message
    return run.failure(id, message, locations, kind=kind, hides=f"{package}::", path=path, name=function)
