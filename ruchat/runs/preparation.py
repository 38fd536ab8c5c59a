"""From an order to a run's spec. Whatever is wrong with the order is said here, before any model is asked."""

import secrets
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ruchat.agent.prompting import built_in_prompts
from ruchat.agent.stages.researcher import require_valid_schema
from ruchat.config.files import load_file, read_table
from ruchat.config.layers import load_settings
from ruchat.config.settings import Settings
from ruchat.core.chat import ChatModel
from ruchat.core.checks import CheckSettings
from ruchat.core.errors import UsageError, warnings_to
from ruchat.core.repository import Snapshot
from ruchat.core.spec import DEBUG_SEQUENCE, Imputations, Origin, RunSpec, cramped_window
from ruchat.core.team import Team
from ruchat.core.text import well_formed
from ruchat.database import ACTIVE_TEAM
from ruchat.git.repository import Repository, commit_snapshot, revision_snapshot
from ruchat.models.profiles import scripted_profile
from ruchat.models.scripted import DebugSequence, Script, ScriptedModel, load_script
from ruchat.retrieval.memories import COLLECTIONS
from ruchat.runs.follow_up import Earlier, following
from ruchat.runs.history import History
from ruchat.runs.order import MAX_ATTACHED_CHARACTERS, Order, checked_goal, scope_paths, start_folder
from ruchat.teams.files import Folders
from ruchat.teams.loading import TeamLoader
from ruchat.teams.plugins import load_extensions
from ruchat.teams.roles import roles_of, set_up

_ID_LETTERS = "0123456789abcdefghjkmnpqrstvwxyz"
_ABOUT_CHECKS = {"check", "no_check", "check_timeout"}


def earlier_run(history: History, reference: str) -> Earlier:
    earlier = Earlier.of(history, reference)
    run = earlier.context.spec.id
    if history.is_live(run) or earlier.context.status == "waiting":
        question = earlier.context.question
        verb = "answer" if question and question.is_question else "tell"
        raise UsageError(f"Run {run} has not ended.", f"`ruchat runs {verb} {run} TEXT` steers it.")
    return earlier


@dataclass(frozen=True)
class Prepared:
    spec: RunSpec
    settings: Settings
    model: ChatModel


async def prepare(order: Order, history: History, stack: AsyncExitStack) -> Prepared:
    heard: list[str] = []
    with warnings_to(heard.append):
        prepared = await _prepare(order, history, stack)
    snapshot = prepared.spec.snapshot
    warned = snapshot.model_copy(update={"warnings": tuple(dict.fromkeys((*snapshot.warnings, *heard)))})
    return replace(prepared, spec=prepared.spec.model_copy(update={"snapshot": warned}))


async def _prepare(order: Order, history: History, stack: AsyncExitStack) -> Prepared:
    repository = history.repository
    sequence = load_file(Path(order.debug_sequence), DebugSequence) if order.debug_sequence else None
    goal = checked_goal(order.goal or (sequence.goal if sequence else ""), required=False)
    earlier = earlier_run(history, order.continues) if order.continues else None
    profile = order.profile or (earlier.context.spec.profile if earlier else None)
    inherited = earlier.inherited(reads_only=order.reads_only) if earlier and order.inherits else {}
    flags = inherited | dict(order.settings)
    settings = load_settings(
        Path(order.repo), profile, flags, active_team=history.database.choice(ACTIVE_TEAM)
    )
    if settings.no_check and (order.tests or "check" in order.settings):
        raise UsageError("--no-check contradicts --check and --test.", "Leave one of them out.")
    loader = TeamLoader(Folders(repository.root), load_extensions(settings).stages)
    team = loader.load(settings.team)
    goal = checked_goal(goal or team.goal, required=sequence is None)
    team = _gated(sequence.as_team(team) if sequence else team, order)
    script = (
        load_script(Path(order.replies), team.roles_within)
        if order.replies
        else Script(sequence.replies if sequence else None)
    )
    files, roles = scope_paths(order, repository.root), roles_of(team, settings)
    imputations = sequence.context_imputations if sequence else Imputations(context=_attached(order))
    schema = _schema(Path(order.answer_schema)) if order.answer_schema else None
    if team.commits and (order.reads_only or order.revision):
        raise UsageError(
            f"The team {team.name} commits, and this command changes nothing.",
            "Use one that only reads: a file without [stages] needs `extends`.",
        )
    if team.commits:
        repository.require_ready()
    snapshot = _snapshot(order, repository)
    left_behind = tuple(f"Not carried over: {each}." for each in loader.notes)

    model: ChatModel = ScriptedModel(script.replies or {})
    profiles = dict.fromkeys(roles, scripted_profile(settings, script.technique))
    if script.replies is None:
        from ruchat.models.connect import connect  # a scripted run does without httpx

        backend = await stack.enter_async_context(connect(settings))
        model, profiles = backend.model, await backend.profiles(roles, settings)
    cramped = dict.fromkeys(cramped_window(each, each.technique.window) for each in profiles.values())
    warnings = (*snapshot.warnings, *left_behind, *(" ".join(each) for each in cramped if each))
    remembers = history.database.choice(COLLECTIONS) is not None
    spec = RunSpec(
        id="".join(secrets.choice(_ID_LETTERS) for _ in range(6)),
        goal=goal,
        snapshot=snapshot.model_copy(update={"warnings": warnings}),
        team_name=DEBUG_SEQUENCE if sequence else team.name if order.base else settings.team,
        team=team,
        **dict(set_up(team, settings, roles, profiles)),
        prompts=built_in_prompts(),
        patch_limits=settings.patch,
        checks=checks_for(order, settings, repository),
        commands=settings.commands,
        files=files,
        tests=tuple(order.tests),
        profile=profile,
        apply=order.apply,
        apply_on=repository.branch() if order.apply else "",
        no_verify=settings.no_verify,
        hook_timeout=settings.hook_timeout,
        replies=script.replies,
        imputations=imputations,
        remembers=remembers,
        learns=remembers and settings.lessons,
        answer_schema=schema,
        message=well_formed(order.message).strip(),
        candidates=settings.candidates or (1 if "Worker" in settings.pins else profiles["Worker"].hosts),
        begun=None
        if earlier
        else Origin(head=snapshot.head, branch="" if order.base else repository.branch()),
        attended=order.ask,
        keep_alive=order.keep_alive,
    )
    if earlier and earlier.last_goal and order.inherits and not _ABOUT_CHECKS & set(order.settings):
        spec = spec.model_copy(update={"checks": earlier.last_goal.spec.checks})
    if earlier:
        spec = following(
            spec, earlier, repository, inherits=order.inherits, keeps_snapshot=bool(order.revision)
        )
    return Prepared(spec, settings, model)


def checks_for(order: Order, settings: Settings, repository: Repository) -> CheckSettings:
    folder = start_folder(order.repo, repository.root)
    return settings.check_settings().started_in(folder, "check" in order.settings)


def _snapshot(order: Order, repository: Repository) -> Snapshot:
    if order.revision:
        return revision_snapshot(repository, order.revision)
    return commit_snapshot(repository, order.base) if order.base else repository.snapshot()


def _gated(team: Team, order: Order) -> Team:
    if not order.approve:
        return team
    if not team.commits:
        raise UsageError("--approve asks before a commit, and this team makes none.", "Leave it out.")
    commits = (name for name, node in team.stages.items() if node.kind == "commit")
    return team.model_copy(update={"gates": tuple(dict.fromkeys((*team.gates, *commits)))})


def _attached(order: Order) -> str:
    if len(order.attached) > MAX_ATTACHED_CHARACTERS:
        raise UsageError(
            f"The piped text is over the limit of {MAX_ATTACHED_CHARACTERS:,} characters.",
            "Pipe it through `tail`.",
        )
    return order.attached.strip()


def _schema(path: Path) -> dict[str, Any]:
    require_valid_schema(schema := read_table(path), str(path))
    return schema
