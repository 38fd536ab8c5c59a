"""Every accepted graph ends, whatever its stages signal."""

from hypothesis import event, given, settings
from hypothesis import strategies as st

from ruchat.core.context import MAX_WINDINGS_UP, Position
from ruchat.core.team import END, SIGNALS, Edge, Limits, Node, PatternEdge, Team
from ruchat.teams.graph import problems, reachable

LIMITS = Limits(attempts=3, rounds=3)
BOUNDS = st.sampled_from([0, 1, 2, "attempts", "rounds"])


@st.composite
def graphs(draw):
    names = [f"s{number}" for number in range(draw(st.integers(1, 5)))]
    anywhere = st.sampled_from([*names, END])

    def edge(number):
        """Mostly forward, so that many graphs are accepted."""
        onward = st.sampled_from([*names[number + 1 :], END])
        usually_onward = anywhere if draw(st.integers(0, 9)) == 0 else onward
        if draw(st.booleans()):
            return {"to": draw(anywhere), "max": draw(BOUNDS), "spent": draw(usually_onward)}
        return {"to": draw(usually_onward)}

    stages = {}
    for number, name in enumerate(names):
        kind = draw(st.sampled_from(["scoper", "critics", "checks", "librarian"]))
        patterns = tuple(PatternEdge(pattern="x", **edge(number)) for _ in range(draw(st.integers(0, 1))))
        stages[name] = Node(kind=kind, next={s: Edge(**edge(number)) for s in SIGNALS[kind]}, when=patterns)
    team = Team(start=names[0], last=draw(st.sampled_from([None, *names])), stages=stages)
    return team.model_copy(update={"stages": {name: stages[name] for name in reachable(team)}})


def can_run_for_ever(team):
    """Searches every position that a run can reach for one that it can reach from itself."""
    finished, on_the_way = set(), set()

    def loops(position):
        state = position.stage, frozenset(position.taken.items())
        if position.stage == END or state in finished:
            return False
        if state in on_the_way:
            return True
        on_the_way.add(state)
        onward = [position.follow(edge, LIMITS) for edge in team.stages[position.stage].edges.values()]
        assert position.taken.get("budgets", 0) <= MAX_WINDINGS_UP
        found = any(map(loops, [*onward, position.wind_up(team.last)]))
        on_the_way.remove(state)
        finished.add(state)
        return found

    return loops(Position(team.start))


@settings(max_examples=150)
@given(graphs())
def test_every_accepted_graph_ends(team):
    is_accepted = not list(problems(team))
    event(f"accepted: {is_accepted}")
    assert not (is_accepted and can_run_for_ever(team))


def test_the_search_finds_an_endless_graph():
    team = Team(start="a", stages={"a": Node(kind="librarian", next={"done": "a"})})
    assert can_run_for_ever(team) and list(problems(team))
