"""A worktree made ready for checks: the base tree's suites, their environment, and a way to run one."""

import posixpath
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from ruchat.core.checks import CheckResult
from ruchat.core.environment import CheckSettings, SandboxSettings
from ruchat.workspace.checks.check import Check, Limits
from ruchat.workspace.checks.detection import Project, configured, detect
from ruchat.workspace.checks.execution import execute
from ruchat.workspace.checks.limits import first_limits
from ruchat.workspace.checks.reading import Run, gist
from ruchat.workspace.checks.results import interpret, unstarted
from ruchat.workspace.checks.toolchain import Toolchain, generated_modules, installed_folders
from ruchat.workspace.git.output import written_to
from ruchat.workspace.git.repository import Repository
from ruchat.workspace.git.trees import Change
from ruchat.workspace.git.worktree import Worktree
from ruchat.workspace.sandbox.sandbox import Finished, Place, Sandbox

# In a repository's git config: another checkout, whose environment the checks use. Its history is hidden.
ENVIRONMENT_KEY = "ruchat.environment"


def place_of(worktree: Worktree, project: Project, checkout: Path, settings: CheckSettings) -> Place:
    hidden: tuple[Path, ...] = ()
    if lent := worktree.repository.git.lookup("config", "--local", ENVIRONMENT_KEY):
        lender = Repository.discover(Path(lent))
        checkout, hidden = lender.root, (lender.common_dir,)
    links = (*installed_folders(project, checkout), *generated_modules(project, checkout), *settings.link)
    return Place(worktree.path, checkout, worktree.scratch, links, hidden)


@dataclass
class Rig:
    worktree: Worktree
    settings: CheckSettings
    toolchain: Toolchain
    checks: list[Check]
    _prepared: str | None = None  # the tree that the setup commands last ran on
    _setup_problem: str = ""
    _written: dict[str, dict[str, Change]] = field(default_factory=dict)  # by the latest setup of each tree

    @classmethod
    async def open(
        cls, worktree: Worktree, tree: str, checkout: Path, settings: CheckSettings, sandbox: SandboxSettings
    ) -> "Rig":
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
        self, tree: str, check: Check, limits: Limits, selection: Sequence[str] = ()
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

    async def written_by_setup(self, tree: str, *, afresh: bool = False) -> dict[str, Change]:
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
        limits: Limits,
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
