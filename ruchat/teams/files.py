"""Team files: where they are, and their shorthands, such as a `process` that stands for a graph."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ruchat.config.files import SUFFIXES, find_file, find_folder, merge, suggest
from ruchat.config.roles import respelt, spelling_of
from ruchat.config.settings import config_dir
from ruchat.core.errors import UsageError
from ruchat.core.team import END, PLUGIN_SIGNALS, SIGNALS

BUILT_IN = Path(__file__).with_name("builtin")

Table = dict[str, Any]

PROCESSES = ("sequential", "parallel", "hierarchical")
_GOES_ON = ("done", "passed", "objected")  # a blocking critic is heard at the commit


def is_file_name(reference: str) -> bool:
    return Path(reference).suffix.lower() in SUFFIXES or "/" in reference


@dataclass(frozen=True)
class Folders:
    root: Path | None  # of the repository

    @property
    def by_source(self) -> dict[str, Path]:
        own = {"repository": find_folder(self.root, ".ruchat", "teams")} if self.root else {}
        return {**own, "user": find_folder(config_dir(), "teams"), "built-in": BUILT_IN}

    def source_of(self, path: Path) -> str:
        return next((source for source, folder in self.by_source.items() if folder == path.parent), "file")

    def names(self) -> list[str]:
        paths = (path for folder in self.by_source.values() for path in folder.glob("*") if path.is_file())
        return sorted({path.stem for path in paths if path.suffix.lower() in SUFFIXES})

    def files_of(self, reference: str) -> list[Path]:
        """The strongest first."""
        if is_file_name(reference):
            return [Path(reference)]
        usable = 0 < len(reference.encode(errors="replace")) < 200 and "\0" not in reference
        found = [
            path for folder in self.by_source.values() if usable and (path := find_file(folder, reference))
        ]
        if not found:
            raise UsageError(f"There is no team {reference[:200]!r}.", suggest(reference, self.names()))
        return found


def as_graph(table: Table) -> Table:
    """Raises ValueError, with the key."""
    table = dict(table)
    process = table.pop("process", None)
    if process is None:
        return table
    if (process := str(process).strip().lower()) not in PROCESSES:
        raise ValueError(f"process: there is no process {process!r}. {suggest(process, PROCESSES)}")
    stages = table.get("stages")
    if process == "hierarchical":
        if stages:
            raise ValueError("stages: a hierarchical team has none of its own; name its sub-team in `team`")
        manager = {
            "team": "default",
            **{key: table.pop(key) for key in ("team", "max_goals") if key in table},
        }
        if critics := table.pop("critics", None):  # they judge each part
            inner = manager["team"] if isinstance(manager["team"], dict) else {"extends": manager["team"]}
            manager["team"] = merge(inner, {"critics": critics})
        stages = {"Manager": {"kind": "manager", **manager}, "Commit": {"kind": "commit"}}
    elif not stages:
        raise ValueError(f"stages: a {process} team needs some")
    elif process == "parallel":
        stages = {"Branches": {"kind": "parallel", "branches": stages}}
    stages = dict(sorted(stages.items(), key=lambda stage: stage[1].get("kind") == "commit"))
    commits = (name for name, node in stages.items() if node.get("kind") == "commit")
    return {"start": next(iter(stages)), "last": next(commits, None), **table, "stages": _in_a_row(stages)}


def _in_a_row(stages: Table) -> Table:
    """Edges that are written win. Failed checks go back to the Worker before them."""
    routed, retry = {}, {"to": END}
    for (name, node), following in zip(stages.items(), [*list(stages)[1:], END], strict=True):
        kind, written = node.get("kind"), node.get("next", {})
        edges: Table = {s: following if s in _GOES_ON else END for s in SIGNALS.get(kind, PLUGIN_SIGNALS)}
        if kind == "worker":
            retry = {"to": name, "max": "attempts"}
        if kind == "checks":
            edges |= {"failed": retry, "improved": retry}
        routed[name] = {**node, "next": {**edges, **written} if isinstance(written, dict) else written}
    return routed


def over(inherited: Table, own: Table) -> Table:
    """A critic is the same one in any letter case."""
    if isinstance(critics := own.get("critics"), dict):
        spelt = {name.casefold(): name for name in (*critics, *inherited.get("critics", ()))}
        own = {**own, "critics": {spelt[name.casefold()]: critic for name, critic in critics.items()}}
        if len(own["critics"]) < len(critics):
            raise ValueError("critics: one is given twice, in different spellings.")
    return merge(inherited, own)


def tidied(table: Table, folder: Path) -> Table:
    """With one spelling for roles and kinds, and with files named from anywhere."""
    table = _with_paths(table, folder)
    if not isinstance(table.get("enabled", True), bool):
        raise ValueError("enabled: write true or false, without quotes.")
    if not isinstance(table.get("extends", ""), str):
        raise ValueError("extends: name one team or file.")
    if "roles" in table:
        table["roles"] = respelt(table["roles"])
    if "stages" in table:
        table["stages"] = _tidied_stages(table["stages"], "stages", folder)
    return table


def _tidied_stages(stages: Any, key: str, folder: Path) -> Table:
    if not isinstance(stages, dict) or not all(isinstance(node, dict) for node in stages.values()):
        raise ValueError(f"{key}: give a table for each stage, as in [{key}.NAME].")
    nodes = {name: _with_paths(node, folder) for name, node in stages.items()}
    for name, node in nodes.items():
        if "/" in name:
            raise ValueError(f"{key}.{name}: a stage's name cannot hold a slash.")
        if "kind" in node:
            node["kind"] = str(node["kind"]).strip().lower()
        if "branches" in node and key == "stages":
            node["branches"] = _tidied_stages(node["branches"], f"{key}.{name}.branches", folder)
        node |= {
            each: spelling_of(node[each]) for each in ("role", "only") if isinstance(node.get(each), str)
        }
    return nodes


def _with_paths(table: Table, folder: Path) -> Table:
    named = (
        key for key in ("extends", "team") if isinstance(table.get(key), str) and is_file_name(table[key])
    )
    return {**table, **{key: str(folder.absolute() / table[key]) for key in named}}


def with_role(name: str, node: Table) -> Table:
    """A stage of the kind `role` that names none is its own role."""
    return {"role": spelling_of(name), **node} if node.get("kind") == "role" else node
