"""Turning CrewAI's agents.yaml and tasks.yaml into a sequential team."""

from collections.abc import Hashable
from pathlib import Path
from typing import Any

import yaml

from ruchat.config.files import read_text, suggest
from ruchat.config.roles import spelling_of
from ruchat.config.teams.foreign import Foreign
from ruchat.core.errors import UsageError
from ruchat.core.regex import regex
from ruchat.core.team import END, role_family

MAX_CHARACTERS = 200_000
_PERSONA = {"role": "You are {}.", "goal": "Your aim: {}", "backstory": "{}"}
_TASK = {"description": "{}", "expected_output": "Answer with: {}"}
_INPUT = regex(r"\{([A-Za-z_][\w-]*)\}")
_WHY = {
    "tools": "a role gets ruchat's reading tools, and those of your plugins",
    "context": "a stage sees the answers of all stages before it",
    "output_file": "a role changes no file; redirect the output",
    "async_execution": "the stages run in order; see the process `parallel`",
    "allow_delegation": "see the process `hierarchical`",
    "llm": "only Ollama's models are used, written as ollama/NAME",
}


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        keys = [key.value for key, _ in node.value if isinstance(key.value, str) and key.value != "<<"]
        if len(set(keys)) < len(keys):
            raise yaml.YAMLError(f"the key {max(keys, key=keys.count)!r} is given twice")
        return super().construct_mapping(node, deep)


def crew_team(agents_file: Path, tasks_file: Path) -> Foreign:
    agents, tasks = _read(agents_file), _read(tasks_file)
    team = Foreign(
        "crew", {"description": "From CrewAI.", "process": "sequential", "roles": {}, "stages": {}}
    )
    by_role = {_role_of(name): name for name in agents}
    if len(by_role) < len(agents):
        raise UsageError(f"{agents_file}: two agents differ only in letter case.", "Rename one.")
    for name, task in tasks.items():
        role = _role_of(task["agent"]) if isinstance(task.get("agent"), str) else None
        if "agent" in task and role not in by_role:
            raise UsageError(
                f"{tasks_file}: {name}.agent is not in {agents_file}.", suggest(str(role), agents)
            )
        if not (text := _words(task, _TASK, name, team)):
            raise UsageError(f"{tasks_file}: {name} has no description.", "Give it one.")
        stage = f"{name}_task" if name == END else name.replace("/", "-")
        team.table["stages"][stage] = {"kind": "role", "role": role or _role_of(name), "task": text}
        team.table |= (
            {"gates": [*team.table.get("gates", []), stage]}
            if str(task.get("human_input")).lower() == "true"
            else {}
        )
        _leave(task, (*_TASK, "agent", "human_input"), name, team)
    for role, name in by_role.items():
        if any(stage["role"] == role for stage in team.table["stages"].values()):
            team.table["roles"][role] = _role(agents[name], name, team)
        else:
            team.left_behind.append(f"{name}: no task names this agent")
    return team


def _role_of(agent: str) -> str:
    role = spelling_of(agent.replace("/", "-"))
    return f"{role}-agent" if role_family(role) == "Critic" else role


def _role(agent: dict[str, Any], name: str, team: Foreign) -> dict[str, Any]:
    role, llm = {"prompt": _words(agent, _PERSONA, name, team)}, agent.get("llm")
    provider, _, model = llm.partition("/") if isinstance(llm, str) else ("", "", "")
    is_local = provider in ("ollama", "ollama_chat")
    _leave(agent, (*_PERSONA, *("llm",) * is_local), name, team)
    return role | ({"model": model} if is_local else {})


def _words(entry: dict[str, Any], forms: dict[str, str], name: str, team: Foreign) -> str:
    said = {key: entry[key].strip() for key in forms if isinstance(entry.get(key), str)}
    team.left_behind += [
        f"{name}.{key}: it is not a text" for key in forms if entry.get(key) and key not in said
    ]
    text = "\n".join(forms[key].format(value) for key, value in said.items() if value)
    for input_name in dict.fromkeys(_INPUT.findall(text)):
        team.left_behind.append(f"{name}: the input {{{input_name}}} now points to the run's goal")
    return _INPUT.sub(r"(the \1 in the goal)", text)


def _leave(entry: dict[str, Any], carried: tuple[str, ...], name: str, team: Foreign) -> None:
    for key in (key for key in entry if key not in carried):
        team.left_behind.append(f"{name}.{key}: {_WHY.get(key, 'ruchat has no such setting')}")


def _read(path: Path) -> dict[str, dict[str, Any]]:
    text = read_text(path)
    if len(text) > MAX_CHARACTERS:
        raise UsageError(f"{path} is over the limit of {MAX_CHARACTERS:,} characters.", "Use a smaller file.")
    try:
        table = yaml.load(text, _Loader)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise UsageError(
            f"{path} is not valid YAML: {' '.join(str(error).split())}.", "Correct it."
        ) from error
    if not (isinstance(table, dict) and table and all(isinstance(each, dict) for each in table.values())):
        raise UsageError(f"{path} must hold names, each with its own keys.", "Give CrewAI's file as it is.")
    return {str(name): entry for name, entry in table.items()}
