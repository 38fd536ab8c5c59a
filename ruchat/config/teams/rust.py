"""Reading the ruchat_manager.json of the Rust ruchat."""

from pathlib import Path
from typing import Any

from pydantic import ConfigDict, NonNegativeInt

from ruchat.config.files import validate
from ruchat.config.roles import spelling_of
from ruchat.config.teams.foreign import Foreign, file_stem
from ruchat.core.data import Frozen
from ruchat.core.errors import UsageError
from ruchat.core.team import ROLES, ModelOptions

FILE_NAME = "ruchat_manager.json"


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
            critic = _role({"task": "Was the goal met?", **value}, key, left, words="task")
            table["critics"] = {**table.get("critics", {}), "validator": critic}
        elif name in ROLES and isinstance(value, dict):
            table.setdefault("roles", {})[name] = _role(value, key, left, words="prompt")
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
        critics[f"{name}-{number}" if name.casefold() in map(str.casefold, critics) else name] = _role(
            rest, f"Critics.{number}", left, words="task"
        )
    return critics | {
        name: {"enabled": False}
        for name in ("correctness", "side-effects")
        if name not in map(str.casefold, critics)
    }


def _role(written: dict[str, Any], place: str, left: list[str], *, words: str) -> dict[str, Any]:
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
