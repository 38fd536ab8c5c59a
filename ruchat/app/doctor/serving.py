"""The server, and the models that the active team would use."""

from contextlib import suppress

from ruchat.app.backend import connect
from ruchat.app.doctor.notes import Note, failure, warning
from ruchat.app.teams import Teams
from ruchat.config.calibrations import load_calibration
from ruchat.config.casting import profile_of, roles_of
from ruchat.config.files import given
from ruchat.config.plugins import Extensions
from ruchat.config.settings import Settings
from ruchat.core.chat import ModelFacts
from ruchat.core.errors import RuchatError
from ruchat.core.team import Role
from ruchat.models.catalog import Catalog
from ruchat.models.connection import Connection
from ruchat.workspace.git.repository import Repository

OLDEST_OLLAMA = (0, 12, 6)  # the first that can be told not to cut a prompt
SMALLEST_WINDOW = 4096


async def models(settings: Settings, repository: Repository | None, extensions: Extensions) -> list[Note]:
    notes, roles = [], [Role(model=settings.model, options=settings.options)]
    with suppress(RuchatError):  # which has its own note
        team = Teams(repository, settings, list(extensions.stages)).load(None)
        roles = list(roles_of(team, settings).values())
    try:
        if settings.backend == "ollama":
            notes += await _server(settings.host)
        async with connect(settings) as backend:
            windows: dict[str, int] = {}
            best = "" if all(role.model for role in roles) else await backend.best_installed()
            for role in roles:
                windows[role.model or best] = max(
                    windows.get(role.model or best, 0), role.options.num_ctx or 0
                )
            for name, window in windows.items():
                try:
                    notes += _model(await backend.model.facts(name), window, settings)
                except RuchatError as error:
                    notes.append(failure("models", error))
    except RuchatError as error:
        notes.append(failure("models" if notes else "ollama", error))
    return notes


async def _server(host: str) -> list[Note]:
    async with Connection(host) as connection:
        catalog = Catalog(connection)
        count, version = len(await catalog.installed()), await catalog.version()
    notes = [
        Note(topic="ollama", detail=f"{version} at {connection.url}, with {count} model{'s' * (count != 1)}")
    ]
    numbers = tuple(int(part) for part in version.partition("-")[0].split(".") if part.isdigit())
    if any(numbers) and numbers < OLDEST_OLLAMA:
        notes.append(warning("ollama", f"Ollama {version} cuts long prompts in silence.", "Upgrade Ollama."))
    return notes


def _model(facts: ModelFacts, wanted: int, settings: Settings) -> list[Note]:
    refinements = (
        load_calibration(facts.digest),
        given(settings.technique),
        {"window": wanted} if wanted else {},
    )
    profile = profile_of(facts, *refinements)
    window = profile.technique.window
    notes = [
        Note(topic="models", detail=f"{facts.name}: {profile.tier} profile, window of {window:,} tokens")
    ]
    if not facts.fits_memory:
        notes.append(warning("models", f"{facts.name} does not fit the memory.", "Use a smaller model."))
    if window < max(SMALLEST_WINDOW, wanted):
        detail = f"{facts.name} gets a window of only {window:,} tokens."
        notes.append(
            warning("models", detail, "Set options.num_ctx within what it was trained for, or change model.")
        )
    return notes
