"""A `process` stands for a graph, so that nobody has to write the usual ones."""

from typing import Any

from ruchat.config.files import merge, suggest
from ruchat.core.team import END, PLUGIN_SIGNALS, SIGNALS

Table = dict[str, Any]

PROCESSES = ("sequential", "parallel", "hierarchical")
_GOES_ON = ("done", "passed", "objected")  # a blocking critic is heard at the commit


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
