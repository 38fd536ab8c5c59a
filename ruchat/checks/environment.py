"""A worktree made ready for checks: the base tree's suites, and running one in the sandbox with probes."""

import asyncio
import os
import posixpath
import re
import shlex
import shutil
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from ruchat.checks.check import Check, Timeouts, first_limits
from ruchat.checks.detection import Project, configured, detect
from ruchat.checks.reading import Run, gist
from ruchat.checks.results import interpret, unstarted
from ruchat.checks.runners import cargo, jest, records
from ruchat.checks.toolchain import Toolchain, generated_modules, installed_folders
from ruchat.core.checks import CheckResult, CheckSettings, SandboxSettings
from ruchat.git.repository import Repository
from ruchat.git.trees import TreeChange
from ruchat.git.worktree import Worktree, written_to
from ruchat.sandbox.sandbox import Finished, Place, Sandbox

_PROBE = Path(__file__).with_name("probe")
_LOOK_SECONDS = 0.25

# The output is also copied to a file, which shows whether the command is still making progress.
_SCRIPT = """
export PYTHONPATH="$RUCHAT_IMPORTS${PYTHONPATH:+:$PYTHONPATH}"
[ -z "$RUCHAT_NODE" ] || export NODE_OPTIONS="$RUCHAT_NODE $NODE_OPTIONS"
{ /bin/sh -c "$1"; echo $? >"$2/exit"; } 2>&1 | tee -a "$2/output"
"""

# In a repository's git config: another checkout, whose environment the checks use. Its history is hidden.
ENVIRONMENT_KEY = "ruchat.environment"


async def execute(
    toolchain: Toolchain,
    check: Check,
    selection: Sequence[str],
    limits: Timeouts,
    folder: Path,
    extra: Mapping[str, str] = {},
) -> Finished:
    """`folder` is empty, and the command can write to it. The probes leave their reports there."""
    imports = _install_probes(folder)
    probe = imports / "ruchat_probe"
    node = f'--require "{probe}/watchdog.cjs" --test-reporter "{probe}/reporter.cjs"'
    env = {
        **toolchain.variables(check),
        "RUCHAT_IMPORTS": os.pathsep.join(map(str, [imports, *toolchain.import_folders(check, imports)])),
        "RUCHAT_PROBE": str(probe),
        "RUCHAT_NODE": node if toolchain.node_reports else "",
        "RUCHAT_REPORT": str(folder / records.REPORT),
        "RUCHAT_JEST_REPORT": str(folder / jest.REPORT),
        "RUCHAT_TEST_SECONDS": f"{limits.test:.1f}",
        **extra,
    }
    argv = ["/bin/sh", "-c", _SCRIPT, "ruchat", _instrumented(check.command(selection), imports), str(folder)]
    with (folder / "output").open("w+b") as log, (folder / "exit").open("w+b") as status:
        task = asyncio.create_task(
            toolchain.sandbox.run(argv, env=env, timeout=limits.total, cwd=check.folder)
        )
        try:
            finished = await _watch(task, log, status, limits)
        finally:
            task.cancel()
            await asyncio.wait([task])
        code = _content(status).strip()
    return Finished(
        int(code) if code.isdigit() else 137, finished.output, finished.seconds, finished.ended_by
    )


def _install_probes(folder: Path) -> Path:
    imports = folder / "imports"
    shutil.copytree(_PROBE, imports / "ruchat_probe", ignore=shutil.ignore_patterns("__pycache__"))
    # As an installed plugin, the probe joins pytest however a command starts it.
    metadata = imports / "ruchat_probe-1.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Metadata-Version: 2.1\nName: ruchat-probe\nVersion: 1\n")
    plugin = "ruchat_probe.pytest_plugin"
    (metadata / "entry_points.txt").write_text(f"[pytest11]\n{plugin} = {plugin}\n")
    return imports


def _instrumented(line: str, imports: Path) -> str:
    line = re.sub(r"(?:^|(?<=&& ))PYTHONPATH=", lambda found: f"{found[0]}{shlex.quote(str(imports))}:", line)
    if not re.search(r"[|>]|-timeout", line):  # where nothing else reads the output
        line = re.sub(r"(?:^|(?<=&& ))go test\b", r'go test -v -timeout="$RUCHAT_TEST_SECONDS"s', line)
    return re.sub(r"(\bpython[\d.]*(?: -[BuW]\w*)* -m) unittest\b", r"\1 ruchat_probe.unittest_main", line)


def _content(file: BinaryIO, last: int = 1 << 24) -> str:
    size = os.fstat(file.fileno()).st_size
    return os.pread(file.fileno(), min(size, last), max(size - last, 0)).decode(errors="replace")


async def _watch(task: asyncio.Task[Finished], log: BinaryIO, status: BinaryIO, limits: Timeouts) -> Finished:
    started = changed = time.monotonic()
    size = 0
    while True:
        with suppress(TimeoutError):
            return await asyncio.wait_for(asyncio.shield(task), _LOOK_SECONDS)
        now, grown = time.monotonic(), os.fstat(log.fileno()).st_size
        size, changed = grown, now if grown != size else changed
        if _content(status) and now - changed > 1:  # the command is over, but a child of it holds the pipe
            return Finished(0, _content(log), now - started)
        in_test = cargo.TEST_UNDER_WAY.search(_content(log, 1000))
        if now - changed > (limits.test if in_test else limits.silence):
            return Finished(137, _content(log), now - started, "time")


def place_of(worktree: Worktree, project: Project, checkout: Path, settings: CheckSettings) -> Place:
    hidden: tuple[Path, ...] = ()
    if lent := worktree.repository.git.lookup("config", "--local", ENVIRONMENT_KEY):
        lender = Repository.discover(Path(lent))
        checkout, hidden = lender.root, (lender.common_dir,)
    links = (*installed_folders(project, checkout), *generated_modules(project, checkout), *settings.link)
    return Place(worktree.path, checkout, worktree.scratch, links, hidden)


@dataclass
class Environment:
    worktree: Worktree
    settings: CheckSettings
    toolchain: Toolchain
    checks: list[Check]
    _prepared: str | None = None  # the tree that the setup commands last ran on
    _setup_problem: str = ""
    _written: dict[str, dict[str, TreeChange]] = field(
        default_factory=dict
    )  # by the latest setup of each tree

    @classmethod
    async def open(
        cls, worktree: Worktree, tree: str, checkout: Path, settings: CheckSettings, sandbox: SandboxSettings
    ) -> "Environment":
        worktree.restore(tree)
        project = Project(worktree)
        place = place_of(worktree, project, checkout, settings)
        commands = "\n".join([*settings.commands, *settings.compare.values(), *settings.setup])
        toolchain = await Toolchain.find(project, Sandbox(sandbox, place), place.checkout, commands)
        has_pytest = {folder: python.has_pytest for folder, python in toolchain.pythons.items()}
        detected = [] if settings.commands else detect(project, has_pytest)
        given = configured(settings)
        checks = [check for check in detected if check.name not in settings.compare] + given
        return cls(worktree, settings, toolchain, checks)

    @contextmanager
    def holding(self, tree: str) -> Iterator[None]:
        """Afterwards the worktree is exactly `tree`, without whatever the checks left behind."""
        self._prepared = None
        try:
            yield
        finally:
            self.worktree.restore(tree)

    async def run(
        self, tree: str, check: Check, limits: Timeouts, selection: Sequence[str] = ()
    ) -> CheckResult:
        if problem := check.problem or await self.prepare(tree):
            return unstarted(check, problem)
        with self.reports() as folder:
            return interpret(*await self.execute(check, selection, limits, folder))

    async def prepare(self, tree: str) -> str:
        """Puts the tree in place. Returns what is wrong, if its setup fails."""
        if self._prepared != tree or not self.settings.setup:  # restoring might undo the setup
            self.worktree.restore(tree)
            self._prepared, self._setup_problem = tree, await self._set_up()
            self._written[tree] = written_to(self.worktree) if self.settings.setup else {}
        # Bytecode is checked by size and second, so it can outlive a quick edit.
        for folder in {posixpath.dirname(path) for path in self.worktree.blobs() if path.endswith(".py")}:
            cache = self.worktree.path / folder / "__pycache__"
            if cache.is_dir() and cache.resolve() == cache:
                shutil.rmtree(cache, ignore_errors=True)
        return self._setup_problem

    async def written_by_setup(self, tree: str, *, afresh: bool = False) -> dict[str, TreeChange]:
        if afresh or tree not in self._written:
            self._prepared = None
            await self.prepare(tree)
        return self._written[tree]

    @contextmanager
    def reports(self) -> Iterator[Path]:
        # New each time, so that no test can leave a report or a link for a later run to find.
        with tempfile.TemporaryDirectory(
            "", "check-", self.worktree.scratch, ignore_cleanup_errors=True
        ) as name:
            yield Path(name)

    async def execute(
        self,
        check: Check,
        selection: Sequence[str],
        limits: Timeouts,
        folder: Path,
        extra: Mapping[str, str] = {},
    ) -> tuple[Run, Finished]:
        finished = await execute(self.toolchain, check, selection, limits, folder, extra)
        roots = (self.toolchain.sandbox.root, self.worktree.path, folder)
        timed_out = finished.ended_by == "time"
        return Run(
            check, finished.output, folder, self.worktree, self.worktree.blobs(), roots, timed_out
        ), finished

    async def _set_up(self) -> str:
        for line in self.settings.setup:
            with self.reports() as folder:
                run, finished = await self.execute(Check(line, line), (), first_limits(None), folder)
            if finished.exit_code:
                said = (
                    run.clean(gist(run.output[-4000:])).partition("\n")[0] or f"status {finished.exit_code}"
                )
                return f"the setup command `{line}` failed ({said[:200]}). Correct `setup`."
        return ""
