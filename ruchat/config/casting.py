"""Giving each role its model, options and profile."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ruchat.config.files import given, merge, read_table
from ruchat.config.settings import Settings
from ruchat.core.chat import ModelFacts
from ruchat.core.limits import Limits
from ruchat.core.profile import Profile, Technique
from ruchat.core.spec import Actor, Casting
from ruchat.core.team import ROLES, Role, Team, role_family

TIERS = Path(__file__).parent / "tiers.toml"
ASSUMED_PARAMETERS = 7 * 10**9
LOOP_BUDGETS = {"window", "prompt_tokens", "reply_tokens", "turns"}


def roles_of(team: Team, settings: Settings, around: Sequence[Team] = ()) -> dict[str, Role]:
    """Weakest first: the general settings, the team's words on the role, those of the teams `around` it,
    and the settings'. A sub-team's roles follow under "STAGE/ROLE"."""
    critics = {
        f"Critic_{number}": critic.model_dump(include={"model", "options"}, exclude_unset=True)
        for number, critic in enumerate(team.critics.values())
    }
    general = {"model": settings.model, "options": given(settings.options)}

    def layers(name: str) -> list[dict[str, Any]]:
        keys = (role_family(name), name)
        around_it: list[Mapping[str, Role]] = [*(each.roles for each in around), settings.roles]
        own, outer = (
            [
                table[key].model_dump(exclude_unset=True, exclude={"host"})
                for table in tables
                for key in keys
                if key in table
            ]
            for tables in ([team.roles], around_it)
        )
        return [*own, critics.get(name, {}), *outer]

    names = [*(role for role in ROLES if role != "Critic"), *critics, *team.own_roles]
    roles = {name: Role.model_validate(merge(general, *layers(name))) for name in names}
    for stage, subteam in team.subteams.items():
        roles |= {
            f"{stage}/{name}": role for name, role in roles_of(subteam, settings, [team, *around]).items()
        }
    return roles


def profile_of(
    facts: ModelFacts, *refinements: Mapping[str, Any], calibration: Mapping[str, Any] | None = None
) -> Profile:
    """The tier and the calibration, held to what the server can do, then refined by settings."""
    billions, tiers = (facts.parameters or ASSUMED_PARAMETERS) / 10**9, read_table(TIERS)
    bounds = {name: table.pop("below_billions") for name, table in tiers.items()}
    tier = next(name for name, bound in bounds.items() if billions < bound)
    wanted, found = Technique.model_validate(tiers[tier]), calibration or {}
    refined = Technique.model_validate(merge(wanted.model_dump(), found, *refinements))
    if tier == "small" and "explore" in refined.ladder and refined.tool_calls:
        # The budgets of a narrow question would starve a dialogue.
        budgets = Technique.model_validate(tiers["medium"]).model_dump(include=LOOP_BUDGETS)
        wanted = wanted.model_copy(update=budgets)
    chosen = merge(wanted.model_dump(), {"prefill": facts.continues_prefill}, found)
    possible = {
        "window": min(chosen["window"], facts.affordable_window),
        "think": chosen["think"] and "thinking" in facts.capabilities,
    }
    chosen = merge(chosen, possible, *refinements)
    chosen["native_tools"] = chosen["native_tools"] and "tools" in facts.capabilities
    chosen["window"] = min(chosen["window"], facts.trained_window or chosen["window"])
    chosen["reply_tokens"] = min(chosen["reply_tokens"], max(chosen["window"] // 3, 1))
    return Profile(
        model=facts.name,
        digest=facts.digest,
        hosts=len(facts.hosts) or 1,
        tier=tier,
        technique=Technique.model_validate(chosen),
    )


def scripted_profile(settings: Settings, recorded: Mapping[str, Any]) -> Profile:
    """One reply is one attempt, in any form, and every verdict counts."""
    technique = Technique.model_validate(
        merge({"think": False, "native_tools": False, "turns": 60}, recorded, given(settings.technique))
    )
    return Profile(model="scripted", tier="scripted", technique=technique)


def cast(
    team: Team,
    settings: Settings,
    roles: Mapping[str, Role],
    profiles: Mapping[str, Profile],
    prefix: str = "",
) -> Casting:
    def within(stage: str, subteam: Team) -> Casting:
        limits = Limits.model_validate(merge(given(subteam.limits), given(team.limits)))
        limited = subteam.model_copy(update={"limits": limits})
        return cast(limited, settings, roles, profiles, f"{prefix}{stage}/")

    actors = {
        name: Actor(profile=profiles[key], options=role.options, ask=role.ask, prompt=role.prompt)
        for key, role in roles.items()
        if key.startswith(prefix) and "/" not in (name := key.removeprefix(prefix))
    }
    subteams = {stage: within(stage, subteam) for stage, subteam in team.subteams.items()}
    return Casting(actors=actors, limits=settings.limits_over(team.limits), subteams=subteams)
