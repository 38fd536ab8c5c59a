"""Giving each role of a team its model, options and profile."""

from collections.abc import Mapping, Sequence
from typing import Any

from ruchat.config.files import given, merge
from ruchat.config.settings import Settings
from ruchat.core.spec import Actor, Profile, TeamSetup
from ruchat.core.team import ROLES, Limits, Role, Team, role_family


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


def set_up(
    team: Team,
    settings: Settings,
    roles: Mapping[str, Role],
    profiles: Mapping[str, Profile],
    prefix: str = "",
) -> TeamSetup:
    def within(stage: str, subteam: Team) -> TeamSetup:
        limits = Limits.model_validate(merge(given(subteam.limits), given(team.limits)))
        limited = subteam.model_copy(update={"limits": limits})
        return set_up(limited, settings, roles, profiles, f"{prefix}{stage}/")

    actors = {
        name: Actor(profile=profiles[key], options=role.options, ask=role.ask, prompt=role.prompt)
        for key, role in roles.items()
        if key.startswith(prefix) and "/" not in (name := key.removeprefix(prefix))
    }
    subteams = {stage: within(stage, subteam) for stage, subteam in team.subteams.items()}
    return TeamSetup(actors=actors, limits=settings.limits_over(team.limits), subteams=subteams)
