"""A team's graph: whether every signal goes somewhere and every run ends, and how it is drawn."""

import re
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from itertools import count

from ruchat.core.team import DELEGATING, END, SIGNALS, Edge, Node, Team, fault_in

MAX_STAGES = 200
READ_ONLY = ("role", "researcher", "reviewer", "critics", "librarian")  # and every kind of a plugin
_KINDS_THAT_TAKE = {
    "only": ("critics",),
    "role": ("role",),
    "task": ("role", "researcher"),
    "branches": ("parallel",),
    "team": DELEGATING,
    "goal": ("team",),
    "max_goals": ("manager",),
}
_NEEDS = {"parallel": "branches", "team": "team", "manager": "team", "role": "role"}


def problems(team: Team) -> Iterator[str]:
    """Each starts with its key. Those of sub-teams are not included."""
    if len(list(team.nodes())) > MAX_STAGES:
        yield f"stages: a team may have {MAX_STAGES} stages"
        return
    if END in team.stages:
        yield f"stages.{END}: {END!r} is where a run ends, so no stage can have that name"
    for key, node in team.nodes():
        yield from _in_node(key, node)
    for name, node in team.stages.items():
        yield from _in_edges(f"stages.{name}", node)
    yield from _in_references(team)
    yield from _in_cycles(team)
    for name in sorted(team.stages.keys() - reachable(team)):
        yield f"stages.{name} is unreachable: no edge leads there from {team.start!r}"
    yield from _in_committing(team)


def reachable(team: Team) -> set[str]:
    found, open_ends = set(), [team.start, team.last or END]
    while open_ends:
        if (name := open_ends.pop()) in team.stages and name not in found:
            found.add(name)
            for edge in team.stages[name].edges.values():
                open_ends += [edge.to] if edge.max is None else [edge.to, edge.spent]
    return found


def _in_node(key: str, node: Node) -> Iterator[str]:
    for field, kinds in _KINDS_THAT_TAKE.items():
        if node.kind not in kinds and getattr(node, field) != Node.model_fields[field].default:
            yield f"{key}.{field} means nothing to the kind {node.kind!r}; it is for {' or '.join(kinds)}"
    if node.kind in _NEEDS and not getattr(node, _NEEDS[node.kind]):
        yield f"{key} needs `{_NEEDS[node.kind]}`"
    for name, branch in node.branches.items():
        if branch.kind in SIGNALS and branch.kind not in READ_ONLY:
            known = ", ".join(READ_ONLY)
            yield f"{key}.branches.{name}: a branch must be read-only ({known}), and {branch.kind!r} is not"
        if branch.edges:
            yield f"{key}.branches.{name}: a branch has no edges of its own; those of {key} count"


def _in_edges(key: str, node: Node) -> Iterator[str]:
    for signal in node.signals:
        if signal not in node.next:
            yield f"{key}.next has no edge for the signal {signal!r}"
    for signal in node.next:
        if signal not in node.signals:
            yield f"{key}.next.{signal} is never signalled; this kind gives {', '.join(node.signals)}"
    for number, edge in enumerate(node.when):
        if fault := fault_in(edge.pattern):
            yield f"{key}.when.{number}.pattern is no regular expression: {fault}"
    for name, each in node.edges.items():
        if each.max is None and each.spent != END:
            yield f"{key}.{name} has `spent` but no `max`"


def _in_references(team: Team) -> Iterator[str]:
    stages = {"start": team.start, **{f"gates.{number}": name for number, name in enumerate(team.gates)}}
    places = {"last": team.last or END}
    for name, node in team.stages.items():
        for key, edge in node.edges.items():
            places |= {f"stages.{name}.{key}": edge.to, f"stages.{name}.{key}.spent": edge.spent}
    for key, target in (stages | places).items():
        if target not in team.stages and not (target == END and key in places):
            yield f"{key} names {target!r}, which is not a stage; there are {', '.join(team.stages)}"


def _in_cycles(team: Team) -> Iterator[str]:
    """What is left of the graph once every `max` is spent must have no cycle."""
    lasting = {
        name: {edge.to if edge.max is None else edge.spent: key for key, edge in node.edges.items()}
        for name, node in team.stages.items()
    }
    try:
        TopologicalSorter(lasting).prepare()
    except CycleError as error:
        cycle = error.args[1][::-1]
        key = f"stages.{cycle[-2]}.{lasting[cycle[-2]][cycle[-1]]}"
        yield f"{key}: the cycle {' -> '.join(cycle)} has no edge with a `max` and a way out"


def _in_committing(team: Team) -> Iterator[str]:
    kinds = {node.kind for _, node in team.nodes()}
    for name, node in team.stages.items():
        writes = node.kind in ("worker", "tester") or (node.team and node.team.commits)
        if writes and "commit" not in kinds:
            yield f"stages.{name} changes files, which would be lost: the team has no 'commit' stage"
        if node.kind != "commit":
            continue
        if node.when or ("done" in node.next and node.next["done"].to != END):
            yield f"stages.{name}: a run makes one commit, so `next.done` must be {END!r}, with no `when`"
        if kinds.isdisjoint(("checks", *DELEGATING)):
            yield f"stages.{name} commits only what has passed a 'checks' stage, and there is none"
        for critic in (critic for critic, each in team.critics.items() if each.blocking):
            if "critics" not in kinds:
                yield f"critics.{critic} blocks the commit, but no stage of the kind 'critics' asks it"


def outline(team: Team, indent: str = "") -> Iterator[str]:
    for name, node in _in_order(team):
        yield f"{indent}{name} ({_about(team, name, node)})"
        for branch, each in node.branches.items():
            yield f"{indent}  || {branch} ({each.kind})"
        if node.team:
            yield from outline(node.team, f"{indent}  | ")
        labels = dict(_labelled(node))
        width = max(map(len, labels))
        for label, edge in labels.items():
            bound = "" if edge.max is None else f"  [max {edge.max}, then {edge.spent}]"
            yield f"{indent}  {label:<{width}} -> {edge.to}{bound}"


def mermaid(team: Team) -> str:
    return "\n".join(["flowchart TD", *_flow(team, "  ", count())]) + "\n"


def _flow(team: Team, indent: str, numbers: Iterator[int]) -> Iterator[str]:
    ids = {name: f"n{next(numbers)}" for name in (*team.stages, END)}
    for name, node in _in_order(team):
        label = _quoted(f"{name} ({_about(team, name, node)})")
        if not (node.team or node.branches):
            yield f"{indent}{ids[name]}[{label}]"
            continue
        yield f"{indent}subgraph {ids[name]} [{label}]"
        yield from _flow(node.team, f"{indent}  ", numbers) if node.team else ()
        for branch, each in node.branches.items():
            yield f"{indent}  n{next(numbers)}[{_quoted(f'{branch} ({each.kind})')}]"
        yield f"{indent}end"
    yield f"{indent}{ids[END]}([{_quoted(END)}])"
    for name, node in _in_order(team):
        for label, edge in _labelled(node):
            bounded = label if edge.max is None else f"{label}, max {edge.max}"
            yield f"{indent}{ids[name]} -->|{_quoted(bounded)}| {ids[edge.to]}"
            if edge.max is not None:
                yield f"{indent}{ids[name]} -.->|{_quoted(f'{label}, spent')}| {ids[edge.spent]}"


def _in_order(team: Team) -> list[tuple[str, Node]]:
    return sorted(team.stages.items(), key=lambda stage: stage[0] != team.start)


def _about(team: Team, name: str, node: Node) -> str:
    marks = {"start": name == team.start, "gate": name in team.gates}
    what = f"{node.kind}: {node.team.name}" if node.team else node.kind
    return ", ".join([what, *(mark for mark, applies in marks.items() if applies)])


def _labelled(node: Node) -> list[tuple[str, Edge]]:
    return [*((f"/{edge.pattern}/", edge) for edge in node.when), *node.next.items()]


def _quoted(text: str) -> str:
    return '"' + re.sub(r"[^\w ,.:()/-]", lambda found: f"#{ord(found[0])};", text, flags=re.ASCII) + '"'
