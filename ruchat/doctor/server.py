"""The server, and the models that the active team would use."""

from collections.abc import Sequence
from contextlib import suppress

from ruchat.config.settings import BUILT_IN_BACKEND, Settings
from ruchat.core.chat import ModelFacts
from ruchat.core.errors import RuchatError
from ruchat.core.spec import cramped_window
from ruchat.core.team import Role
from ruchat.doctor.notes import Note, failure, warning
from ruchat.git.repository import Repository
from ruchat.models.connect import connect
from ruchat.models.inventory import HostInventory, survey_hosts
from ruchat.models.profiles import chosen_profile, doubts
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
        notes.append(failure("models" if notes else _topic(settings.main_host), error))
    return notes


def _topic(host: str) -> str:
    return "server" if host.rstrip("/").endswith("/v1") else BUILT_IN_BACKEND


def _server(host: HostInventory) -> Note:
    topic = _topic(host.url)
    if host.problem:
        what = host.server if topic == BUILT_IN_BACKEND else "the server"
        return warning(topic, host.problem, f"Start {what} there. Until then, the other hosts do its share.")
    version = host.version
    if topic != BUILT_IN_BACKEND:
        version = f"{host.server} {version}".removesuffix(" unknown")
    detail = f"{version} at {host.url}, with {len(host.models)} model{'s' * (len(host.models) != 1)}"
    if host.flaw:
        return warning(topic, f"{detail}. {host.flaw}", f"Upgrade {host.server}.")
    return Note(topic=topic, detail=detail)


def _unserved(facts: ModelFacts, hosts: Sequence[HostInventory]) -> list[Note]:
    idle = [host for host in hosts if facts.hosts and not host.problem and host.url not in facts.hosts]
    detail = f"{facts.name} with the digest {facts.digest[:12]} is not on {', '.join(h.url for h in idle)}."
    return [warning("models", detail, " ".join(dict.fromkeys(h.install_hint for h in idle)))] * bool(idle)


def _model(facts: ModelFacts, wanted: int, settings: Settings) -> list[Note]:
    profile = chosen_profile(facts, settings, wanted)
    window = profile.technique.window
    notes = [
        Note(topic="models", detail=f"{facts.name}: {profile.tier} profile, window of {window:,} tokens")
    ]
    notes += [warning("models", *doubt) for doubt in doubts(facts, profile, settings, wanted)]
    if not facts.fits_memory:
        notes.append(warning("models", f"{facts.name} does not fit the memory.", "Use a smaller model."))
    if cramped := cramped_window(profile, window):
        notes.append(warning("models", *cramped))
    elif window < max(SMALLEST_WINDOW, wanted) and window != facts.fixed_window:
        detail = f"{facts.name} gets a window of only {window:,} tokens."
        notes.append(
            warning("models", detail, "Set options.num_ctx within what it was trained for, or change model.")
        )
    return notes
