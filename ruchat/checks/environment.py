"""A worktree made ready for checks: the base tree's suites, and running one in the sandbox within limits."""

import asyncio
import os
import posixpath
import re
import shlex
import shutil
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

from ruchat.checks.formats import RECORDS
from ruchat.checks.neighbours import path_dependencies
from ruchat.checks.obstacles import Obstacle, Obstacles
from ruchat.checks.pythons import installed_folders
from ruchat.checks.reading import CheckRun
from ruchat.checks.results import interpret, unprepared, unstarted
from ruchat.checks.runner import Check, Project, Runner
from ruchat.checks.runners import all_runners, checks_of
from ruchat.checks.toolchain import Toolchain, generated_modules
from ruchat.core.checks import CheckResult, CheckSettings, SandboxSettings
from ruchat.git.repository import Repository
from ruchat.git.trees import TreeChange
from ruchat.git.worktree import Worktree, written_to
from ruchat.sandbox.sandbox import Finished, Place, Sandbox

LEAST_TOTAL, LEAST_TEST, LEAST_SILENCE = 15, 4, 120
MOST_EXPLAINED = 200  # failures of one check
SLOWDOWN = 5  # what a busy machine may cost

_PROBE = Path(__file__).with_name("probe")
_LOOK_SECONDS = 0.25

# The output is also copied to a file, which shows whether the command is still making progress.
_SCRIPT = """
export PYTHONPATH="$RUCHAT_IMPORTS${PYTHONPATH:+:$PYTHONPATH}"
{ /bin/sh -c "$1"; echo $? >"$2/exit"; } 2>&1 | tee -a "$2/output"
"""

# In a repository's git config: another checkout, whose environment the checks use. Its history is hidden.
ENVIRONMENT_KEY = "ruchat.environment"


@dataclass(frozen=True)
class Timeouts:
    total: float
    test: float  # for one test
    silence: float  # for a command that prints nothing


FIRST = Timeouts(total=1800, test=15, silence=600)  # many runners and compilers print only at their end


def first_limits(timeout: float | None) -> Timeouts:
    # A test's limit comes first, so that the test is named.
    return Timeouts(timeout, timeout * 0.7, timeout) if timeout else FIRST


def candidate_limits(check: Check, before: CheckResult, timeout: float | None) -> Timeouts:
    if timeout:
        return first_limits(timeout)
    test = max(LEAST_TEST, SLOWDOWN * before.slowest)
    if any(failure.kind == "hang" for failure in before.failures):
        test = min(test, FIRST.test)  # given longer, a test that is only slow would count as fixed
    silence = max(LEAST_SILENCE, SLOWDOWN * before.seconds)
    # Tests that have not run yet may take any time, and a build cache may have gone cold.
    if before.status == "broken" or any(f.kind in ("load", "dependency") for f in before.failures):
        return Timeouts(FIRST.total, max(test, FIRST.test), silence)
    if check.runner.compiles or any(failure.hides and failure.kind == "test" for failure in before.failures):
        return Timeouts(max(FIRST.total, silence), test, silence)
    known = 0 if before.status == "timeout" and not before.passed else before.seconds
    return Timeouts(LEAST_TOTAL + SLOWDOWN * known, test, silence)


async def execute(
    toolchain: Toolchain, check: Check, part: Sequence[str], limits: Timeouts, folder: Path, **extra: str
) -> Finished:
    """`folder` is empty, and the command can write to it. The probes leave their reports there."""
    imports, sandbox = folder / "imports", toolchain.sandbox
    probe = shutil.copytree(_PROBE, imports / "ruchat_probe", ignore=shutil.ignore_patterns("__pycache__"))
    line = check.command(part)
    for runner in toolchain.runners:
        line = runner.instrument(line, imports)
    line = re.sub(r"(?:^|(?<=&& ))PYTHONPATH=", lambda found: f"{found[0]}{shlex.quote(str(imports))}:", line)
    env = {
        **toolchain.variables(check),
        "RUCHAT_IMPORTS": os.pathsep.join(map(str, [imports, *toolchain.import_folders(check, imports)])),
        "RUCHAT_PROBE": str(probe),
        "RUCHAT_REPORTS": str(folder),
        "RUCHAT_REPORT": str(folder / RECORDS),
        "RUCHAT_TEST_SECONDS": f"{limits.test:.1f}",
        **({"RUCHAT_ONLY": " ".join(part)} if part and check.is_given else {}),
        **extra,
    }
    argv = ["/bin/sh", "-c", toolchain.preamble + _SCRIPT, "ruchat", line, str(folder)]
    with (folder / "output").open("w+b") as log, (folder / "exit").open("w+b") as status:
        task = asyncio.create_task(sandbox.run(argv, env=env, timeout=limits.total, cwd=check.folder))
        try:
            finished = await _watch(task, log, status, limits, toolchain.runners)
        finally:
            task.cancel()
            await asyncio.wait([task])
        code = _content(status).strip()
    return replace(finished, exit_code=int(code) if code.isdigit() else 137)


def _content(file: BinaryIO, last: int = 1 << 24) -> str:
    size = os.fstat(file.fileno()).st_size
    return os.pread(file.fileno(), min(size, last), max(size - last, 0)).decode(errors="replace")


async def _watch(
    task: asyncio.Task[Finished], log: BinaryIO, status: BinaryIO, limits: Timeouts, runners: Sequence[Runner]
) -> Finished:
    started = changed = time.monotonic()
    size = 0
    while True:
        with suppress(TimeoutError):
            return await asyncio.wait_for(asyncio.shield(task), _LOOK_SECONDS)
        now, grown = time.monotonic(), os.fstat(log.fileno()).st_size
        size, changed = grown, now if grown != size else changed
        if _content(status) and now - changed > 1:  # the command is over, but a child of it holds the pipe
            return Finished(0, _content(log), now - started)
        in_test = any(r.in_test and re.search(r.in_test, _content(log, 1000), re.M) for r in runners)
        if now - changed > (limits.test if in_test else limits.silence):
            return Finished(137, _content(log), now - started, "time")


def place_of(
    worktree: Worktree, project: Project, settings: CheckSettings, runners: Iterable[Runner]
) -> Place:
    hidden: tuple[Path, ...] = ()
    if lent := worktree.repository.config.local.get(ENVIRONMENT_KEY):
        lender = Repository.discover(Path(lent))
        project.checkout, hidden = lender.root, (lender.common_dir,)
    checkout = project.checkout
    links = (*installed_folders(project, checkout), *generated_modules(project, checkout), *settings.link)
    links += tuple(path for runner in runners for path in runner.links(project) if (checkout / path).exists())
    neighbours = tuple(sorted(path_dependencies(project, checkout)))
    return Place(worktree.path, checkout, worktree.scratch, links, hidden, neighbours)


@dataclass
class Environment:
    worktree: Worktree
    settings: CheckSettings
    toolchain: Toolchain
    checks: list[Check]
    _prepared: str | None = None  # the tree that the setup commands last ran on
    _setup_failure: CheckRun | None = None
    _written: dict[str, dict[str, TreeChange]] = field(default_factory=dict)  # by each tree's latest setup

    @classmethod
    async def open(
        cls,
        worktree: Worktree,
        tree: str,
        checkout: Path,
        settings: CheckSettings,
        sandbox: SandboxSettings,
        added: Iterable[Runner] = (),
    ) -> "Environment":
        worktree.restore(tree)
        project, runners = Project(worktree, checkout, settings.start), all_runners(added)
        place = place_of(worktree, project, settings, runners)
        commands = "\n".join([*settings.commands, *settings.compare.values(), *settings.setup])
        toolchain = await Toolchain.find(project, Sandbox(sandbox, place), runners, commands)
        return cls(worktree, settings, toolchain, checks_of(project, toolchain.runners, settings))

    @contextmanager
    def holding(self, tree: str) -> Iterator[None]:
        """Afterwards the worktree is exactly `tree`, without whatever the checks left behind."""
        self._prepared = None
        try:
            yield
        finally:
            self.worktree.restore(tree)

    async def run(self, tree: str, check: Check, limits: Timeouts, part: Sequence[str] = ()) -> CheckResult:
        if check.problem:
            return unstarted(check, check.problem)
        if failed := await self.prepare(tree):
            return unprepared(check, failed)
        with self.reports() as folder:
            result = interpret(await self.execute(check, part, limits, folder), self.toolchain.runners)
        ran = "\n".join([*result.passed, *(failure.id for failure in result.failures)])
        if check.is_given and not all(name in ran for name in part):  # as after `pytest a && pytest b`
            return await self.run(tree, check, limits)
        return result

    def obstacles(self, check: Check, result: CheckResult) -> dict[str, Obstacle]:
        """By the ids of the failures that they explain."""
        finder = Obstacles(self.worktree, self.toolchain.sandbox)
        alike = {(each.summary, each.locations[-1:]): each for each in result.failures[:MOST_EXPLAINED]}
        found = {key: finder.behind(each, check.folder, result.output) for key, each in alike.items()}
        return {f.id: each for f in result.failures if (each := found.get((f.summary, f.locations[-1:])))}

    async def prepare(self, tree: str) -> CheckRun | None:
        """Puts the tree in place. Returns the setup command that failed, if one did."""
        if self._prepared != tree or not self.settings.setup:  # restoring might undo the setup
            self.worktree.restore(tree)
            self._prepared, self._setup_failure = tree, await self._set_up()
            self._written[tree] = written_to(self.worktree) if self.settings.setup else {}
        # Bytecode is checked by size and second, so it can outlive a quick edit.
        for folder in {posixpath.dirname(path) for path in self.worktree.blobs() if path.endswith(".py")}:
            cache = self.worktree.path / folder / "__pycache__"
            if cache.is_dir() and cache.resolve() == cache:
                shutil.rmtree(cache, ignore_errors=True)
        return self._setup_failure

    async def written_by_setup(self, tree: str, *, afresh: bool = False) -> dict[str, TreeChange]:
        if afresh or tree not in self._written:
            self._prepared = None
            await self.prepare(tree)
        return self._written[tree]

    @contextmanager
    def reports(self) -> Iterator[Path]:
        # New each time, so that no test can leave a report or a link for a later run to find.
        with TemporaryDirectory("", "check-", self.worktree.scratch, ignore_cleanup_errors=True) as name:
            yield Path(name)

    async def execute(
        self, check: Check, part: Sequence[str], limits: Timeouts, folder: Path, **extra: str
    ) -> CheckRun:
        began = folder.stat().st_ctime_ns
        roots = (self.toolchain.sandbox.root, self.worktree.path, folder)
        finished = await execute(self.toolchain, check, part, limits, folder, **extra)
        return CheckRun(
            check, finished, folder, self.worktree, roots, self.worktree.path / check.folder, began
        )

    async def _set_up(self) -> CheckRun | None:
        for line in self.settings.setup:
            with self.reports() as folder:
                run = await self.execute(Check(line, line), (), first_limits(None), folder)
            if run.exit_code:
                return run
        return None
