"""`ruchat manager`, and teams from other programs."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from ruchat.core.errors import UsageError
from ruchat.teams.manager import Teams
from tests.support.agent import APPROVE, FIX, GOAL, as_json, cli, run_agent, script
from tests.support.fake_ollama import FakeOllama
from tests.support.repos import git, write
from tests.support.serving import MEDIUM, writer
from tests.support.teams import example, load_team

ROOT = Path(__file__).parents[2]
LANGGRAPH = ROOT / ".tools/langgraph"
RUST = {
    "teams": [
        {"name": "Spare", "goal": "", "config": {}},
        {
            "name": "Bug Squad",
            "goal": GOAL,
            "config": {
                "iterations": 3,
                "scope_iterations": 2,
                "Critics": [{"model": "judge", "name": "Security", "task": "Is it safe?"}],
                "architect": {"model": "planner", "temperature": 0.3, "colour": "red"},
            },
        },
    ],
    "active_team": 1,
}
AGENTS = """\
researcher:
  role: >
    {topic} researcher
  backstory: You read closely.
  llm: ollama/qwen2.5-coder:7b
  tools: [web]
writer:
  role: Writer
  llm: gpt-4o
"""
TASKS = """\
find:
  description: Find the facts.
  expected_output: A list.
  agent: Researcher
report:
  description: Write them up.
  agent: writer
  output_file: report.md
"""


def test_a_new_team_is_listed_chosen_and_run(calc):
    assert "manager use mine" in cli(calc, "manager", "init", "mine").stdout
    cli(calc, "manager", "use", "mine")
    listed = {each["name"]: (each["source"], each["active"]) for each in as_json(calc, "manager", "list")}
    assert listed["mine"] == ("repository", True) and listed["thorough"] == ("built-in", False)
    assert "readability" in as_json(calc, "manager", "show")["critics"]
    result = as_json(calc, "manager", "run", GOAL, "--replies", script(calc, {"Worker": [FIX]}))
    assert (result["status"], result["team"]) == ("committed", "mine")
    assert run_agent(calc, {}, team="solo").result.team == "solo"


def test_every_commented_line_of_a_new_team_works(calc):
    path = Path(Teams.at(calc).write_new("mine", "repository").path)
    path.write_text(re.sub(r"(?m)^# (\[|[\w.]+ = )", r"\1", path.read_text()))
    team = load_team("mine", calc)
    assert team.goal and team.gates and team.own_roles == ["Risks"]


def test_init_overwrites_nothing_and_use_takes_no_broken_team(calc):
    write(calc, {".ruchat/teams/mine.toml": "start = 'Nowhere'"})
    assert (
        cli(calc, "manager", "init", "mine").returncode == cli(calc, "manager", "use", "mine").returncode == 2
    )
    listed = {each.name: each for each in Teams.at(calc).all()}
    assert listed["default"].active and "Nowhere" in listed["mine"].problem


def test_a_bad_override_fails_the_launch(calc):
    write(calc, {".ruchat/teams/default.toml": "enabled = false"})
    done = cli(calc, "agent", GOAL, "--json")
    assert done.returncode == 2 and json.loads(done.stdout)["reason"].startswith("shadowed_disabled")


def test_a_graph_is_drawn_and_exported(calc):
    drawn = cli(calc, "manager", "graph", example("escalate")).stdout
    assert "Quick (team: Quick, start)" in drawn and "[max attempts, then Summarizer]" in drawn
    cli(calc, "manager", "export", example("triage"), "-o", "t.mmd")
    chart = (calc / "t.mmd").read_text()
    assert chart.startswith("flowchart TD") and '-->|"/(#63;i)#92;bunclear#92;b/"|' in chart
    cli(calc, "manager", "export", "thorough", "-o", "t.json")
    assert load_team(calc / "t.json", calc) == load_team("thorough", calc)


def test_the_rust_projects_teams_are_carried_over(calc):
    write(calc, {"ruchat_manager.json": json.dumps(RUST)})
    told = cli(calc, "manager", "init", "--from", "ruchat_manager.json").stdout
    assert "scope_iterations" in told and "architect.colour" in told
    team = Teams.at(calc).load(None)
    assert (team.name, team.goal, team.limits.rounds) == ("bug-squad", GOAL, 3)
    assert {name: critic.model for name, critic in team.critics.items()} == {"Security": "judge"}
    assert (team.roles["Architect"].model, team.roles["Architect"].options.temperature) == ("planner", 0.3)


def test_the_rust_projects_file_runs_as_it_is(calc):
    write(calc.parent, {"ruchat_manager.json": json.dumps(RUST)})
    run = run_agent(
        calc, {"Worker": [FIX], "Critic_0": [APPROVE]}, "", team=str(calc.parent / "ruchat_manager.json")
    )
    assert run.result.status == "committed" and "Is it safe?" in run.seen_by("Critic_0")[0]
    assert "scope_iterations" in run.result.warnings[0]


def test_a_crew_becomes_a_team_that_runs(calc):
    write(calc, {"config/agents.yaml": AGENTS, "config/tasks.yaml": TASKS})
    [written] = as_json(calc, "manager", "init", "--from", "config/agents.yaml")["teams"]
    left = [each.partition(":")[0] for each in written["not_carried_over"]]
    assert left == ["report.output_file", "researcher", "researcher.tools", "writer.llm"]
    run = run_agent(calc, {"researcher": ["It subtracts."], "writer": ["A bug."]}, "calc.py", team="crew")
    assert run.result.answer == "A bug." and "It subtracts." in run.seen_by("Writer")[0]
    assert "You read closely." in run.seen_by("Researcher")[0]


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({"r.json": json.dumps(RUST | {"active_team": 2})}, "active_team is 2"),
        ({"r.json": json.dumps(RUST).replace('"iterations": 3', '"iterations": -1')}, "limits.rounds"),
        ({"r.json": json.dumps(RUST).replace("Spare", "bug squad")}, "would both be"),
        ({"agents.yaml": AGENTS}, "no tasks.yaml"),
        ({"agents.yaml": AGENTS + "writer: {}", "tasks.yaml": TASKS}, "'writer' is given twice"),
        (
            {"agents.yaml": AGENTS, "tasks.yaml": TASKS.replace(": writer", ": writter")},
            "Did you mean 'writer'",
        ),
    ],
)
def test_a_file_that_cannot_be_converted_writes_nothing(calc, files, said):
    write(calc, files)
    with pytest.raises(UsageError, match=said):
        Teams.at(calc).convert([calc / next(iter(files))], None, "repository")
    assert not (calc / ".ruchat").exists()


@pytest.mark.skipif(not LANGGRAPH.is_dir(), reason=".ci/run installs LangGraph")
def test_the_manuals_langgraph_node_lands_a_commit(calc):
    code = re.search(r"```python\n(.*?)```", (ROOT / "docs/migrating.md").read_text(), re.S)[1]
    with FakeOllama(writer(FIX), [MEDIUM]) as server:
        env = os.environ | {"OLLAMA_HOST": server.url, "PYTHONPATH": str(LANGGRAPH)}
        program = [sys.executable, "-c", f"{code}print(state['branch'])"]
        branch = subprocess.check_output(program, cwd=calc, env=env, text=True).strip()
    assert "a + b" in git(calc, "show", f"{branch}:calc.py")
