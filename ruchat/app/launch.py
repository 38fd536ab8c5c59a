"""Starting and resuming runs."""

import secrets
from collections.abc import Mapping
from contextlib import AsyncExitStack
from pathlib import Path

from ruchat.app.history import History
from ruchat.app.order import Order, checked_goal, scope_paths
from ruchat.config.casting import cast, roles_of, scripted_profile
from ruchat.config.files import load_file
from ruchat.config.scripts import DebugSequence, load_replies
from ruchat.config.settings import Settings, cache_dir, load_settings
from ruchat.config.team_files import load_team
from ruchat.core.chat import ChatModel
from ruchat.core.context import Context
from ruchat.core.errors import ForbiddenPathError, RuchatError, UsageError
from ruchat.core.events import Event, Noted, RunResumed, RunStarted
from ruchat.core.profile import Profile
from ruchat.core.result import Result, result_of
from ruchat.core.spec import Imputations, RunSpec
from ruchat.core.team import Role
from ruchat.engine.recorder import Observer, Recorder
from ruchat.engine.runner import drive
from ruchat.models.scripted import ScriptedModel
from ruchat.stages.prompting import built_in_prompts
from ruchat.stages.registry import STAGES
from ruchat.store.claims import claim
from ruchat.store.journal import Journal
from ruchat.tools.workbench import Workbench
from ruchat.workspace.git.repository import Repository
from ruchat.workspace.git.worktree import Worktree

_ID_LETTERS = "0123456789abcdefghjkmnpqrstvwxyz"


async def run(order: Order, observer: Observer | None = None) -> Result:
    """Works on a goal. Raises RuchatError when the run cannot start; any later outcome is in the Result."""
    sequence = load_file(Path(order.debug_sequence), DebugSequence) if order.debug_sequence else None
    goal = checked_goal(order.goal or (sequence.goal if sequence else ""), required=sequence is None)
    repository = Repository.discover(Path(order.repo))
    settings = load_settings(repository.root, order.profile, order.settings)
    if settings.no_check and (order.tests or "check" in order.settings):
        raise UsageError("--no-check contradicts --check and --test.", "Leave one of them out.")
    team = load_team(settings.team, repository.root)
    team = sequence.as_team(team) if sequence else team
    replies = load_replies(Path(order.replies)) if order.replies else sequence.replies if sequence else None
    files, roles = scope_paths(order, repository.root), roles_of(team, settings)
    if team.commits:
        repository.require_ready()

    async with AsyncExitStack() as stack:
        model: ChatModel = ScriptedModel(replies or {})
        profiles = dict.fromkeys(roles, scripted_profile(settings))
        if replies is None:
            model, profiles = await _live_model(stack, settings, roles)
        spec = RunSpec(
            id="".join(secrets.choice(_ID_LETTERS) for _ in range(6)),
            goal=goal,
            snapshot=repository.snapshot(),
            team_name="debug sequence" if sequence else settings.team,
            team=team,
            actors=cast(roles, profiles),
            prompts=built_in_prompts(),
            limits=settings.limits_over(team.limits),
            patch_limits=settings.patch,
            checks=settings.check_settings(),
            files=files,
            tests=tuple(order.tests),
            profile=order.profile,
            apply=order.apply,
            replies=replies,
            imputations=sequence.context_imputations if sequence else Imputations(),
        )
        stack.enter_context(claim(repository.state_dir, spec.id))
        recorder = Recorder(
            stack.enter_context(Journal.open(repository.state_dir)), Context.start(spec), observer
        )
        warnings = [Noted(key=text, level="warning", text=text) for text in spec.snapshot.warnings]
        await _work(repository, settings, recorder, model, RunStarted(spec=spec), *warnings)
        return result_of(recorder.context)


async def resume(repo: Path, reference: str, observer: Observer | None = None) -> Result:
    """Goes on with an interrupted run. No recorded model call is repeated."""
    repository = Repository.discover(repo)
    async with AsyncExitStack() as stack:
        journal = stack.enter_context(Journal.open(repository.state_dir))
        run_id = journal.resolve(reference)
        stack.enter_context(claim(repository.state_dir, run_id))
        context = History(repository, journal).recorded(run_id)
        if context.status not in ("running", "interrupted", "error"):
            return result_of(context)
        spec, settings = context.spec, load_settings(repository.root, context.spec.profile)
        model: ChatModel = ScriptedModel(spec.replies or {}, context.answers)
        if spec.replies is None:
            roles = {name: Role(model=actor.profile.model) for name, actor in spec.actors.items()}
            model, _ = await _live_model(stack, settings, roles)
        recorder = Recorder(journal, context, observer)
        await _work(repository, settings, recorder, model, RunResumed())
        return result_of(recorder.context)


async def _live_model(
    stack: AsyncExitStack, settings: Settings, roles: Mapping[str, Role]
) -> tuple[ChatModel, dict[str, Profile]]:
    from ruchat.app.backend import connect  # a scripted run does without httpx

    backend = await stack.enter_async_context(connect(settings))
    return backend.model, await backend.profiles(roles, settings)


async def _work(
    repository: Repository, settings: Settings, recorder: Recorder, model: ChatModel, *opening: Event
) -> None:
    spec = recorder.context.spec
    with Worktree.acquire(repository, cache_dir()) as worktree:
        bench = Workbench(spec, repository, worktree, settings.sandbox, cache_dir())
        bench.prepare(spec.snapshot.tree, read_only=True)
        for path in spec.files:
            try:
                worktree.read(path)
            except ForbiddenPathError as error:
                raise UsageError(f"--file: {error.cause}", "Name another file.") from error
        repository.keep(spec.id, spec.snapshot.tree)
        recorder.record(*opening)
        await drive(recorder, STAGES, model, bench)
    if spec.apply and recorder.context.delivery:
        _apply(repository, recorder)


def _apply(repository: Repository, recorder: Recorder) -> None:
    from ruchat.app.checkout import apply_run

    try:
        apply_run(repository, recorder)
    except RuchatError as error:
        recorder.record(Noted(key="apply", level="warning", text=f"The change was not applied. {error}"))
