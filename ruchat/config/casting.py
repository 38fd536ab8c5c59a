"""Giving each role its model, options and profile."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ruchat.config.files import given, merge, read_table
from ruchat.config.settings import Settings
from ruchat.core.chat import ModelFacts
from ruchat.core.profile import Profile, Technique
from ruchat.core.spec import Actor
from ruchat.core.team import ROLES, Role, Team, role_family

TIERS = Path(__file__).parent / "tiers.toml"
ASSUMED_PARAMETERS = 7 * 10**9


def roles_of(team: Team, settings: Settings) -> dict[str, Role]:
    """Weakest first: the general settings, then the team's and the settings' words on the role."""
    names = [role for role in ROLES if role != "Critic"] + [f"Critic_{n}" for n in range(len(team.critics))]
    general = {"model": settings.model, "options": given(settings.options)}

    def layers(name: str) -> list[dict[str, Any]]:
        keys = (role_family(name), name)
        return [
            given(source[key]) for source in (team.roles, settings.roles) for key in keys if key in source
        ]

    return {name: Role.model_validate(merge(general, *layers(name))) for name in names}


def profile_of(facts: ModelFacts, *refinements: Mapping[str, Any]) -> Profile:
    """The tier, held to what the server says the model can do, then refined by calibration and settings."""
    billions = (facts.parameters or ASSUMED_PARAMETERS) / 10**9
    tier, table = next(
        (name, table) for name, table in read_table(TIERS).items() if billions < table["below_billions"]
    )
    del table["below_billions"]
    wanted = Technique.model_validate(table)
    possible = {
        "window": min(wanted.window, facts.affordable_window),
        "think": wanted.think and "thinking" in facts.capabilities,
        "native_tools": wanted.native_tools and "tools" in facts.capabilities,
        "prefill": facts.continues_prefill,
    }
    chosen = merge(wanted.model_dump(), possible, *refinements)
    chosen["window"] = min(chosen["window"], facts.trained_window or chosen["window"])
    chosen["reply_tokens"] = min(chosen["reply_tokens"], max(chosen["window"] // 3, 1))
    return Profile(
        model=facts.name, digest=facts.digest, tier=tier, technique=Technique.model_validate(chosen)
    )


def scripted_profile(settings: Settings, recorded: Mapping[str, Any]) -> Profile:
    """One reply is one attempt, in any form, and every verdict counts."""
    technique = Technique.model_validate(
        merge({"think": False, "native_tools": False}, recorded, given(settings.technique))
    )
    return Profile(model="scripted", tier="scripted", technique=technique)


def cast(roles: Mapping[str, Role], profiles: Mapping[str, Profile]) -> dict[str, Actor]:
    return {
        name: Actor(profile=profiles[name], options=role.options, ask=role.ask)
        for name, role in roles.items()
    }
