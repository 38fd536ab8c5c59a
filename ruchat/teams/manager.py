"""Listing, choosing and writing a repository's teams."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ruchat.config.files import read_table
from ruchat.config.layers import load_settings
from ruchat.config.settings import Settings
from ruchat.core.data import Frozen
from ruchat.core.errors import UsageError
from ruchat.core.team import Team
from ruchat.core.text import plain
from ruchat.database import ACTIVE_TEAM, Database, explained
from ruchat.git.repository import Repository
from ruchat.teams.files import BUILT_IN, Folders, is_file_name
from ruchat.teams.importing import Foreign, rust_teams
from ruchat.teams.loading import TeamError, TeamLoader
from ruchat.teams.plugins import load_extensions


class ListedTeam(Frozen):
    name: str
    source: str = ""
    path: str = ""
    active: bool = False
    description: str = ""
    overrides: tuple[str, ...] = ()
    status: str = "ok"
    problem: str | None = None


class Written(Frozen):
    name: str
    path: str
    active: bool = False
    not_carried_over: tuple[str, ...] = ()


@dataclass(frozen=True)
class Teams:
    repository: Repository | None
    settings: Settings
    plugin_kinds: Sequence[str]

    @classmethod
    def at(cls, repo: Path) -> "Teams":
        """Outside a repository there are the user's teams and the built-in ones."""
        repository, chosen = Repository.around(repo), None
        if repository and (repository.state_dir / "state.db").exists():
            with Database.open(repository.state_dir) as database:
                chosen = database.choice(ACTIVE_TEAM)
        settings = load_settings(repo, active_team=chosen)
        return cls(repository, settings, list(load_extensions(settings).stages))

    @cached_property
    def folders(self) -> Folders:
        return Folders(self.repository.root if self.repository else None)

    def load(self, reference: str | None) -> Team:
        return TeamLoader(self.folders, self.plugin_kinds).load(reference or self.settings.team)

    def listed(self, reference: str) -> ListedTeam:
        entry = ListedTeam(name=reference, active=reference == self.settings.team)
        try:
            path, *weaker = self.folders.files_of(reference)
            where = {"source": self.folders.source_of(path), "path": str(path)}
            entry = entry.model_copy(update={**where, "overrides": tuple(map(str, weaker))})
            return entry.model_copy(update={"description": self.load(reference).description})
        except UsageError as error:
            status = error.code if isinstance(error, TeamError) else "invalid"
            return entry.model_copy(update={"status": status, "problem": str(error)})

    def all(self) -> list[ListedTeam]:
        return [self.listed(name) for name in dict.fromkeys([*self.folders.names(), self.settings.team])]

    def use(self, reference: str) -> ListedTeam:
        self.load(reference)
        reference = str(Path(reference).absolute()) if is_file_name(reference) else reference
        with Database.open(self._in_a_repository.state_dir) as database:
            database.choose(ACTIVE_TEAM, reference)
        return self.listed(reference).model_copy(update={"active": True})

    def write_new(self, name: str, source: str) -> Written:
        path = self._free_path(name, source)
        _create(path, (BUILT_IN / "new_team.txt").read_text("utf-8"))
        return Written(name=name, path=str(path))

    def convert(self, files: Sequence[Path], name: str | None, source: str) -> list[Written]:
        """All of the teams are written, or none."""
        import tomli_w

        teams = _foreign(files)
        if name and len(teams) > 1:
            raise UsageError(f"{files[0]} holds {len(teams)} teams, with their own names.", "Leave NAME out.")
        texts: dict[Path, str] = {}
        for team in teams:
            if (path := self._free_path(name or team.name, source)) in texts:
                raise UsageError(f"{files[0]}: two teams would both be {path.name}.", "Rename one.")
            notes = "".join(
                f"# Not carried over: {' '.join(plain(each).split())}\n" for each in team.left_behind
            )
            try:
                texts[path] = notes + tomli_w.dumps(team.table, multiline_strings=True)
                self._require_valid(texts[path], files[0])
            except (TypeError, UnicodeError) as error:
                raise UsageError(
                    f"{files[0]}: {team.name} holds a value that no team can: {error}."
                ) from error
        written = []
        for team, (path, text) in zip(teams, texts.items(), strict=True):
            _create(path, text)
            is_active = bool(team.is_active and self.repository and self.use(path.stem))
            left = tuple(team.left_behind)
            written.append(Written(name=path.stem, path=str(path), active=is_active, not_carried_over=left))
        return written

    def _require_valid(self, text: str, origin: Path) -> None:
        with tempfile.TemporaryDirectory() as folder:
            (draft := Path(folder, "draft.toml")).write_text(text, "utf-8")
            try:
                self.load(str(draft))
            except UsageError as error:
                raise UsageError(
                    error.cause.replace(str(draft), f"{origin}, as a team"), error.remedy
                ) from error

    def _free_path(self, name: str, source: str) -> Path:
        if is_file_name(name) or not name.strip(". ") or not name.isprintable() or len(name.encode()) > 100:
            raise UsageError(f"{name[:100]!r} is no name for a team.", "Use letters, digits and dashes.")
        folder = self.folders.by_source.get(source) or self._in_a_repository.root
        for path in (folder / f"{name}.json", folder / f"{name}.toml"):
            if path.exists() or path.is_symlink():
                raise UsageError(f"{path} exists, and was left as it is.", "Choose another name.")
        return path

    @property
    def _in_a_repository(self) -> Repository:
        if self.repository is None:
            raise UsageError("This is not a git repository.", "Run `git init` here, or name one with -C.")
        return self.repository


def _create(path: Path, text: str) -> None:
    with explained(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(text)


def _foreign(files: Sequence[Path]) -> list[Foreign]:
    if absent := [path for path in files if not path.exists()]:
        raise UsageError(f"{absent[0]} does not exist.", "Check the path.")
    first, are_yaml = files[0], all(path.suffix.lower() in (".yaml", ".yml") for path in files)
    if len(files) == 1 and not first.is_dir() and not are_yaml:
        return rust_teams(read_table(first), first)
    from ruchat.teams.importing import crew_team

    if len(files) == 2 and are_yaml:
        return [crew_team(*sorted(files, key=lambda path: "task" in path.stem.lower()))]
    patterns = ("*.y*ml", "config/*.y*ml", "src/*/config/*.y*ml")
    folder = first if first.is_dir() else first.parent
    near = [
        *([] if first.is_dir() else [first]),
        *(path for each in patterns for path in sorted(folder.glob(each))),
    ]
    agents, tasks = (next((p for p in near if word in p.stem.lower()), None) for word in ("agent", "task"))
    if agents and tasks and len(files) == 1 and first in (folder, agents, tasks):
        return [crew_team(agents, tasks)]
    raise UsageError(
        f"{folder} has no {'tasks' if agents else 'agents'}.yaml to go with {first.name}.",
        "Give one ruchat_manager.json, or both of CrewAI's files: --from agents.yaml --from tasks.yaml",
    )
