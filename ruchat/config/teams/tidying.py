"""A team's table as people write it, brought into one form."""

from pathlib import Path
from typing import Any

from ruchat.config.files import merge
from ruchat.config.roles import respelt, spelling_of
from ruchat.config.teams.lookup import is_file_name
from ruchat.config.teams.processes import Table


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
