"""`cargo test`, run on one thread so that a test's name is printed before it starts."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from ruchat.checks.reading import CheckRun, Reading, hang_message
from ruchat.checks.runner import Check, Project, Runner, outermost
from ruchat.core.checks import Failure, Location
from ruchat.core.text import regex

_BINARY = regex(r"^ +(?:Running (?:unittests )?(\S+) \(.*?([^/]+)-[0-9a-f]+\)|Doc-tests (\S+))$", re.M)
_TEST = regex(r"^test (.+?)(?: - should panic| - compile(?: fail)?)? \.\.\. ?", re.M)
_RUNS_SOME = regex(r"running [1-9]")
_SIDES = regex(r"assertion `left (\S+) right` failed:? ?(.*)\n +left: (.*)\n +right: (.*)")
_OUTCOME = regex(r"(?:^|\n)(ok|FAILED|ignored)\b|(ok|FAILED)\n")
_SECTION = regex(r"^---- (.+?) stdout ----\n((?:(?!---- |failures:$).*\n)*)", re.M)
_PANIC = regex(r"panicked at (\S+?):(\d+):\d+:\n((?:(?!stack backtrace:|note: ).*\n)*)")
_ERROR = regex(r"^(error(?:\[\w+\])?: .*)\n +--> (.+?):(\d+):\d+\n((?:.+\n)*)", re.M)
_OFFLINE = regex(r"--offline|offline mode|failed to download|rustup could not choose|is not installed")


class Cargo(Runner):
    name = in_recipe = "cargo"
    suffixes = (".rs",)
    order = 20
    compiles = True
    programs = ("cargo",)
    in_test = r"^test (?!\S+ - .*\(line)[^\n]+ \.\.\. \Z"
    installs = (".rustup/update-hashes", ".rustup/settings.toml")

    def detect(self, project: Project) -> Iterator[Check]:
        for folder in outermost(project.folders_with("Cargo.toml")):
            is_workspace = "[workspace" in project.text(folder, "Cargo.toml")
            yield self.suite(folder, f"cargo test --no-fail-fast{' --workspace' * is_workspace} --")

    def select(self, check: Check, paths: Sequence[str], names: Sequence[str]) -> list[str]:
        return list(names)

    def names_in(self, path: str, text: str) -> list[str]:
        return re.findall(r"test\b.*\]\s*(?:#.*\s*)*(?:async )?fn (\w+)", text)

    def variables(self, check: Check, cache: Path, offline: bool) -> dict[str, str]:
        own = {"CARGO_TARGET_DIR": str(cache / "cargo"), "RUST_BACKTRACE": "1", "RUST_TEST_THREADS": "1"}
        return own | {"CARGO_NET_OFFLINE": "true" * offline}

    def read(self, run: CheckRun) -> Reading | None:
        if not re.search(r"^running \d+ tests?$", run.output, re.M):
            return _not_built(run)
        reading = Reading(lists_passes=bool(_TEST.search(run.output)) or not _RUNS_SOME.search(run.output))
        reading.slowest = max(map(float, re.findall(r"; finished in ([\d.]+)s", run.output)), default=0.0)
        first, *rest = _BINARY.split(run.output + "\n")
        _read_binary(run, reading, "", "", first)
        for index in range(0, len(rest), 4):
            source, binary, documented, text = rest[index : index + 4]
            _read_binary(run, reading, source or "", f"{binary or documented}::", text)
        return reading


def _not_built(run: CheckRun) -> Reading | None:
    if "error: could not compile" in run.output:
        errors = list(_errors(run))
        return Reading(failures=errors) if errors else None
    if run.output.lstrip().startswith("error") and "cargo" in run.check.line and _OFFLINE.search(run.output):
        said = run.clean(run.output).strip().partition("\n")[0]
        return Reading(problem=f"{said}. Run `cargo fetch` and `cargo test` in the checkout once.")
    return None


def _errors(run: CheckRun) -> Iterator[Failure]:
    # The library and its tests are compiled apart, and may report the same error.
    for (header, file, line), body in {(h, f, n): b for h, f, n, b in _ERROR.findall(run.output)}.items():
        label = re.search(r"\^+ (\S.*)", body)
        path, locations = run.inside(file) or file, run.locate([(file, line)])
        id, message = run.numbered(f"{path}: {header}"), f"{header}: {label[1]}" if label else header
        detail = f"{header}\n --> {path}:{line}\n" + re.sub(r"(?m)^ +\|\n", "", body)
        yield run.failure(id, message, locations, kind="load", hides="", detail=detail)


def _read_binary(run: CheckRun, reading: Reading, source: str, prefix: str, text: str) -> None:
    sections = dict(_SECTION.findall(text))
    _, *parts = _TEST.split(text.partition("\nfailures:\n")[0])
    tests = list(zip(parts[::2], parts[1::2], strict=True)) or [(name, "FAILED") for name in sections]
    for name, after in tests:
        id = run.qualified(prefix + re.sub(r" \(line \d+\)", "", name))
        id = run.numbered(id) if "(line " in name else id
        found = _OUTCOME.search(after)
        match found and (found[1] or found[2]):
            case "ok":
                reading.passed.append(id)
            case "ignored":
                reading.skipped.append(id)
            case "FAILED":
                reading.failures.append(_failure(run, id, name, source, sections.get(name, "")))
            case _:
                stuck = run.timed_out and "error: test failed" not in after
                said = hang_message() if stuck else re.sub(r"thread '.*?' (\(\d+\) )?", "the test ", after)
                update = {"kind": "hang", "hides": ""} if stuck else {"hides": run.qualified(prefix)}
                reading.failures.append(_failure(run, id, name, source, said).model_copy(update=update))


def _failure(run: CheckRun, id: str, name: str, source: str, text: str) -> Failure:
    panic = _PANIC.search(text)
    message = panic[3] if panic else text.partition("stack backtrace:")[0].strip()
    if sides := _SIDES.match(message):
        relation, note = " (must differ)" * (sides[1] == "!="), f" ({sides[2]})" * bool(sides[2])
        message = f"left: {sides[3][:90]}, right: {sides[4][:90]}{relation}{note}"
    if documented := re.fullmatch(r"(\S+) - .*\(line (\d+)\)", name):
        return run.failure(id, message, run.locate([(documented[1], documented[2])]))
    function = name.rpartition("::")[2]
    # A backtrace also names the test's own line once more, for the closure around it.
    stack = re.sub(r"\{\{closure\}\}\n.*", "", text[panic.start() :] if panic else "")
    locations = run.frames(stack)
    defined = _definition(run, name, source, locations)
    locations = locations or ([defined] if defined else [])
    return run.failure(id, message, locations, path=defined.path if defined else None, name=function)


def _definition(run: CheckRun, name: str, source: str, locations: list[Location]) -> Location | None:
    *modules, function = name.split("::")
    paths = [path for path in run.paths if path.endswith(".rs") and path.startswith(run.check.folder)]
    paths.sort(key=lambda p: (-sum(f"/{m}" in p for m in modules if m != "tests"), not p.endswith(source)))
    return run.defining(rf"\bfn {re.escape(function)}\b", [*(at.path for at in locations), *paths])
