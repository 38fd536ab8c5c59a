"""A team's graph as text: for a terminal, or as Mermaid."""

import re
from collections.abc import Iterator
from itertools import count

from ruchat.core.team import END, Edge, Node, Team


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
