"""From a team's files to a validated Team. Each error names the file and the key."""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from ruchat.config.files import given, read_table, suggest, validate
from ruchat.config.roles import keyed_by_role
from ruchat.core.errors import UsageError
from ruchat.core.team import SIGNALS, Team, role_family
from ruchat.teams.files import Folders, Table, as_graph, over, tidied, with_role
from ruchat.teams.graph import problems, reachable
from ruchat.teams.importing import active_rust_team, is_rust_file

MAX_DEPTH = 12  # of `extends` and sub-teams together
MAX_LOADS = 400
_PROBLEMS_SHOWN = 3

Chain = tuple[Path, ...]


class TeamError(UsageError):
    code = "invalid"


class DisabledError(TeamError):
    code = "disabled"


class ShadowedError(TeamError):
    def __init__(self, error: UsageError, path: Path, shadowed: Path) -> None:
        state = "disabled" if isinstance(error, DisabledError) else "invalid"
        self.code = f"shadowed_{state}"
        super().__init__(
            f"{self.code}: {path} overrides {shadowed}, and is {state}. {error}",
            "No other team stands in for it. Mend or remove that file; `ruchat doctor` checks every team.",
        )


class _WrittenTeam(Team):
    """Only so that a misspelt key gets these as suggestions too."""

    extends: None = None
    enabled: None = None
    process: None = None


@dataclass
class TeamLoader:
    folders: Folders
    plugin_kinds: Collection[str] = ()
    notes: list[str] = field(default_factory=list)  # what a file of another program holds in vain
    _loads: int = 0

    def load(self, reference: str) -> Team:
        self._loads = 0
        return self._named(reference, (), "")[1]

    def _named(self, reference: str, chain: Chain, key: str) -> tuple[Table, Team]:
        """A team may build on the one that it overrides, so files already in the chain are passed over."""
        with _blaming(f"{chain[-1]}: {key}: " if chain else ""):
            entered = set(map(os.path.realpath, chain))
            files = [
                each for each in self.folders.files_of(reference) if os.path.realpath(each) not in entered
            ]
            if not files:
                circle = " -> ".join(each.stem for each in (*chain, Path(reference)))
                raise ValueError(f"{reference!r} is recursive: it goes in a circle ({circle}).")
        try:
            return self._from(files[0], chain)
        except ShadowedError:
            raise
        except UsageError as error:
            if len(files) > 1:
                raise ShadowedError(error, files[0], files[1]) from error
            raise

    def _from(self, path: Path, chain: Chain) -> tuple[Table, Team]:
        table = read_table(path)
        if is_rust_file(table):
            foreign = active_rust_team(table, path)
            table, self.notes = foreign.table, self.notes + foreign.left_behind
        table["name"] = table.get("name") if self.folders.source_of(path) == "file" else None
        return self._resolved({**table, "name": table["name"] or path.stem}, (*chain, path), f"{path}: ")

    def _resolved(self, table: Table, chain: Chain, place: str) -> tuple[Table, Team]:
        self._loads += 1
        if len(chain) > MAX_DEPTH or self._loads > MAX_LOADS or place.count(".team") > MAX_DEPTH:
            raise TeamError(f"{place}teams may nest {MAX_DEPTH} deep, and take in {MAX_LOADS} in all.")
        with _blaming(place):
            own = tidied(table, chain[-1].parent)
        if not own.pop("enabled", True):
            raise DisabledError(f"{place}the team is disabled by `enabled = false`.")
        base = own.pop("extends", None if own.keys() & {"stages", "process"} else "default")
        if base is None and not own.keys() & {"start", "process"}:
            raise TeamError(
                f"{place}a team with [stages] needs `start`, `process`, or `extends = 'default'`."
            )
        inherited = {} if base is None else self._named(base, chain, "extends")[0]
        with _blaming(place):
            graph = as_graph(merged := over(inherited, own))
        stages = {
            name: self._node(name, node, chain, place) for name, node in graph.get("stages", {}).items()
        }
        written = validate({**graph, "stages": stages}, _WrittenTeam, place.removesuffix(": "))
        team = _trimmed(Team.model_validate(given(written)), keep=own.get("stages", ()))
        with _blaming(place):
            self._require_sound(team)
        return merged, team

    def _node(self, name: str, node: Table, chain: Chain, place: str) -> Table:
        if isinstance(node.get("branches"), dict):
            node = {
                **node,
                "branches": {key: with_role(key, each) for key, each in node["branches"].items()},
            }
        key, team = f"stages.{name}.team", node.get("team")
        if isinstance(team, str):
            node = {**node, "team": given(self._named(team, chain, key)[1])}
        elif isinstance(team, dict):
            node = {
                **node,
                "team": given(self._resolved({"name": name, **team}, chain, f"{place}{key}: ")[1]),
            }
        return with_role(name, node)

    def _require_sound(self, team: Team) -> None:
        kinds = [*SIGNALS, *self.plugin_kinds]
        for key, node in team.nodes():
            if node.kind not in kinds:
                raise ValueError(
                    f"{key}.kind: there is no kind {node.kind!r}, built in or in an enabled plugin."
                    f" {suggest(node.kind, kinds)}"
                )
            if node.role and (role_family(node.role) == "Critic" or "/" in node.role):
                raise ValueError(
                    f"{key}.role: {node.role!r} cannot be a role of your own. Choose another name."
                )
        try:
            keyed_by_role(team.roles, team.roles_within)
        except ValueError as error:
            raise ValueError(f"roles: {error}") from error
        critics = {f"Critic_{number}" for number in range(len(team.critics))}
        most = max(len(each.critics) for each in team.family())
        for role in (role for role in team.roles if role.startswith("Critic_") and role[7:].isdigit()):
            if int(role[7:]) >= most:
                raise ValueError(f"roles.{role}: the team has {most} critics, which count from 0.")
        for key, node in team.nodes():
            if node.only and node.only not in (*critics, "Validator"):
                raise ValueError(f"{key}.only: {suggest(node.only, (*critics, 'Validator'))}")
        if found := list(problems(team)):
            raise ValueError("; ".join(found[:_PROBLEMS_SHOWN]) + ".")


@contextmanager
def _blaming(place: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise TeamError(f"{place}{error}") from error
    except UsageError as error:
        raise TeamError(f"{place}{error.cause}", error.remedy) from error


def _trimmed(team: Team, keep: Collection[str]) -> Team:
    """Without disabled critics, and without the inherited stages that new edges pass by."""
    used = reachable(team) | set(keep) if team.start in team.stages else team.stages
    stages = {name: node for name, node in team.stages.items() if name in used}
    critics = {name: critic for name, critic in team.critics.items() if critic.enabled}
    spelt = {name.casefold(): name for name in stages}
    gates = tuple(gate if gate in stages else spelt.get(gate.casefold(), gate) for gate in team.gates)
    return team.model_copy(
        update={"stages": stages, "critics": critics, **({"gates": gates} if gates else {})}
    )
