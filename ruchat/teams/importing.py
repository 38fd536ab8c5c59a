"""Teams that were written for another program: CrewAI, or the Rust ruchat."""

import re
import unicodedata
import zlib
from collections.abc import Hashable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, NonNegativeInt

from ruchat.config.files import read_text, suggest, validate
from ruchat.config.roles import spelling_of
from ruchat.core.data import Frozen
from ruchat.core.errors import UsageError
from ruchat.core.team import END, ROLES, ModelOptions, role_family
from ruchat.core.text import regex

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

FILE_NAME = "ruchat_manager.json"


@dataclass
class Foreign:
    name: str
    table: dict[str, Any]  # as a team's file would hold it
    left_behind: list[str] = field(default_factory=list)
    is_active: bool = False


def file_stem(name: str) -> str:
    letters = unicodedata.normalize("NFKD", name.lower()).encode("ascii", "ignore").decode()
    return re.sub(r"[\W_]+", "-", letters).strip("-")[:60] or f"team-{zlib.crc32(name.encode()):x}"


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
            team.table["roles"][role] = _crewai_role(agents[name], name, team)
        else:
            team.left_behind.append(f"{name}: no task names this agent")
    return team


def _role_of(agent: str) -> str:
    role = spelling_of(agent.replace("/", "-"))
    return f"{role}-agent" if role_family(role) == "Critic" else role


def _crewai_role(agent: dict[str, Any], name: str, team: Foreign) -> dict[str, Any]:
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
    import yaml  # slow, and every run loads this module

    class UniqueKeyLoader(yaml.SafeLoader):
        def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
            keys = [key.value for key, _ in node.value if isinstance(key.value, str) and key.value != "<<"]
            if len(set(keys)) < len(keys):
                raise yaml.YAMLError(f"the key {max(keys, key=keys.count)!r} is given twice")
            return super().construct_mapping(node, deep)

    text = read_text(path)
    if len(text) > MAX_CHARACTERS:
        raise UsageError(f"{path} is over the limit of {MAX_CHARACTERS:,} characters.", "Use a smaller file.")
    try:
        table = yaml.load(text, UniqueKeyLoader)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise UsageError(
            f"{path} is not valid YAML: {' '.join(str(error).split())}.", "Correct it."
        ) from error
    if not (isinstance(table, dict) and table and all(isinstance(each, dict) for each in table.values())):
        raise UsageError(f"{path} must hold names, each with its own keys.", "Give CrewAI's file as it is.")
    return {str(name): entry for name, entry in table.items()}


class _Team(Frozen):
    model_config = ConfigDict(extra="allow")

    name: str
    goal: str | None = None
    config: dict[str, Any] = {}


class _File(Frozen):
    model_config = ConfigDict(extra="allow")

    teams: tuple[_Team, ...]
    active_team: NonNegativeInt | None = None


def is_rust_file(table: dict[str, Any]) -> bool:
    return isinstance(table.get("teams"), list)


def rust_teams(table: dict[str, Any], path: Path) -> list[Foreign]:
    file = validate(table, _File, str(path))
    if not file.teams:
        raise UsageError(f"{path}: teams is empty.", "`ruchat manager init` writes a team.")
    if (file.active_team or 0) >= len(file.teams):
        last = len(file.teams) - 1
        raise UsageError(f"{path}: active_team is {file.active_team}, and the teams count from 0 to {last}.")
    teams = [_converted(team, f"{path}: teams.{number}.config") for number, team in enumerate(file.teams)]
    teams[0].left_behind += [f"{key}: ruchat has no such setting" for key in file.model_extra or {}]
    if file.active_team is not None:
        teams[file.active_team].is_active = True
    return teams


def active_rust_team(table: dict[str, Any], path: Path) -> Foreign:
    teams = rust_teams(table, path)
    return next((team for team in teams if team.is_active), teams[0])


def _converted(team: _Team, place: str) -> Foreign:
    table: dict[str, Any] = {"extends": "default", "description": team.name}
    left = [f"{key}: ruchat has no such setting" for key in team.model_extra or {}]
    table |= {"goal": team.goal} if team.goal else {}
    seen: set[str] = set()
    for key, value in team.config.items():
        if (name := spelling_of(key)) in seen:
            raise UsageError(f"{place}: {key!r} is given twice, in different spellings.", "Keep one of them.")
        seen.add(name)
        if value is None:
            continue
        if name == "Iterations":
            table["limits"] = {"rounds": value}
        elif name == "Scope_iterations":
            left.append(f"{key}: code finds the scope, and technique.tool_calls bounds the Scoper's search")
        elif name == "Critics" and isinstance(value, list) and all(isinstance(each, dict) for each in value):
            table["critics"] = _critics(value, left) | table.get("critics", {})
        elif name == "Validator" and isinstance(value, dict):
            critic = _rust_role({"task": "Was the goal met?", **value}, key, left, words="task")
            table["critics"] = {**table.get("critics", {}), "validator": critic}
        elif name in ROLES and isinstance(value, dict):
            table.setdefault("roles", {})[name] = _rust_role(value, key, left, words="prompt")
        elif name in (*ROLES, "Critics"):
            shape = "a list of objects" if name == "Critics" else "an object"
            raise UsageError(f"{place}.{key} must be {shape}.", "Correct it.")
        else:
            left.append(f"{key}: ruchat has no such setting")
    return Foreign(file_stem(team.name), table, [f"{team.name}: {each}" for each in left])


def _critics(listed: list[dict[str, Any]], left: list[str]) -> dict[str, Any]:
    """They take the place of the default ones."""
    critics: dict[str, Any] = {}
    for number, written in enumerate(listed):
        name = str(written.get("name") or f"critic-{number}")
        rest = {"task": "Is anything wrong with the change?", **written, "name": None}
        critics[f"{name}-{number}" if name.casefold() in map(str.casefold, critics) else name] = _rust_role(
            rest, f"Critics.{number}", left, words="task"
        )
    return critics | {
        name: {"enabled": False}
        for name in ("correctness", "side-effects")
        if name not in map(str.casefold, critics)
    }


def _rust_role(written: dict[str, Any], place: str, left: list[str], *, words: str) -> dict[str, Any]:
    role: dict[str, Any] = {}
    options = written["options"] if isinstance(written.get("options"), dict) else {}
    for key, value in {**written, **({"options": None} if options else {}), **options}.items():
        if value is None:
            continue
        if key == "model":
            role["model"] = value
        elif key in ("task", "prompt"):
            role[words] = value
        elif key in ModelOptions.model_fields:
            role.setdefault("options", {})[key] = value
        else:
            left.append(f"{place}.{key}: ruchat has no such setting")
    return role
