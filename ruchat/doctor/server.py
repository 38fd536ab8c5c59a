"""The server, and the models that the active team would use."""

from collections.abc import Sequence
from contextlib import suppress

from ruchat.config.files import given
from ruchat.config.settings import BUILT_IN_BACKEND, Settings
from ruchat.core.chat import ModelFacts
from ruchat.core.errors import RuchatError
from ruchat.core.spec import cramped_window
from ruchat.core.team import Role
from ruchat.doctor.notes import Note, failure, warning
from ruchat.git.repository import Repository
from ruchat.models.connect import connect
from ruchat.models.inventory import HostInventory, survey_hosts
from ruchat.models.profiles import load_calibration, profile_of
from ruchat.teams.manager import Teams
from ruchat.teams.plugins import Extensions
from ruchat.teams.roles import roles_of

SMALLEST_WINDOW = 4096


async def models(settings: Settings, repository: Repository | None, extensions: Extensions) -> list[Note]:
    notes: list[Note] = []
    roles = [Role(model=settings.model, options=settings.options)]
    with suppress(RuchatError):  # which has its own note
        team = Teams(repository, settings, list(extensions.stages)).load(None)
        roles = list(roles_of(team, settings).values())
    try:
        hosts = await survey_hosts(settings)
        notes += map(_server, hosts) if any(not host.problem for host in hosts) else []
        async with connect(settings) as backend:
            windows: dict[str, int] = {}
            best = "" if all(role.model for role in roles) else await backend.best_installed()
            for role in roles:
                windows[role.model or best] = max(
                    windows.get(role.model or best, 0), role.options.num_ctx or 0
                )
            for name, window in windows.items():
                try:
                    facts = await backend.model.facts(name)
                    notes += _model(facts, window, settings) + _unserved(facts, hosts)
                except RuchatError as error:
                    notes.append(failure("models", error))
    except RuchatError as error:
        notes.append(failure("models" if notes else BUILT_IN_BACKEND, error))
    return notes


def _server(host: HostInventory) -> Note:
    if host.problem:
        remedy = f"Start {host.server} there. Until then, the other hosts do its share."
        return warning(BUILT_IN_BACKEND, host.problem, remedy)
    detail = f"{host.version} at {host.url}, with {len(host.models)} model{'s' * (len(host.models) != 1)}"
    if host.flaw:
        return warning(BUILT_IN_BACKEND, f"{detail}. {host.flaw}", f"Upgrade {host.server}.")
    return Note(topic=BUILT_IN_BACKEND, detail=detail)


def _unserved(facts: ModelFacts, hosts: Sequence[HostInventory]) -> list[Note]:
    idle = [host for host in hosts if facts.hosts and not host.problem and host.url not in facts.hosts]
    detail = f"{facts.name} with the digest {facts.digest[:12]} is not on {', '.join(h.url for h in idle)}."
    return [warning("models", detail, " ".join(dict.fromkeys(h.install_hint for h in idle)))] * bool(idle)


def _model(facts: ModelFacts, wanted: int, settings: Settings) -> list[Note]:
    refinements = (given(settings.technique), {"window": wanted} if wanted else {})
    profile = profile_of(facts, *refinements, calibration=load_calibration(facts.digest))
    window = profile.technique.window
    notes = [
        Note(topic="models", detail=f"{facts.name}: {profile.tier} profile, window of {window:,} tokens")
    ]
    if not facts.fits_memory:
        notes.append(warning("models", f"{facts.name} does not fit the memory.", "Use a smaller model."))
    if cramped := cramped_window(profile, window):
        notes.append(warning("models", *cramped))
    elif window < max(SMALLEST_WINDOW, wanted):
        detail = f"{facts.name} gets a window of only {window:,} tokens."
        notes.append(
            warning("models", detail, "Set options.num_ctx within what it was trained for, or change model.")
        )
    return notes
