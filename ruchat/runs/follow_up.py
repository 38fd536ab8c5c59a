"""Where a follow-up starts: the checkout as it is now, with those changes of the thread that it lacks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ruchat.agent import prompting
from ruchat.core.context import Context
from ruchat.core.errors import UsageError
from ruchat.core.repository import Snapshot
from ruchat.core.spec import Predecessor, RunSpec
from ruchat.core.text import some_of
from ruchat.core.thread import Exchange
from ruchat.git import trees
from ruchat.git.apply import precedes
from ruchat.git.carrying import carried_over
from ruchat.git.repository import Repository, commit_snapshot
from ruchat.runs.exchanges import exchanges_until
from ruchat.runs.history import History


@dataclass(frozen=True)
class Earlier:
    """The thread that a follow-up joins."""

    context: Context  # of its last run
    exchanges: tuple[Exchange, ...]
    last_goal: Context | None  # the last run whose team commits

    @classmethod
    def of(cls, history: History, reference: str) -> "Earlier":
        context = history.recorded(reference).root
        exchanges = exchanges_until(history, context)
        run = next((each.run for each in reversed(exchanges) if each.is_goal), None)
        last_goal = context if run == context.spec.id else history.recorded(run).root if run else None
        return cls(context, exchanges, last_goal)

    def inherited(self, *, reads_only: bool) -> dict[str, Any]:
        """A goal keeps the last goal's team and model, and a question the last run's model."""
        spec = self.context.spec if reads_only else self.last_goal.spec if self.last_goal else None
        model = {"model": spec.actors["Worker"].profile.model} if spec and spec.replies is None else {}
        return {"team": spec.team_name, **model} if spec and not reads_only else model

    def start(self, repository: Repository, checkout: Snapshot) -> tuple[Snapshot, str | None]:
        """With the branch that the next commit extends. One that ends in an undone change is left alone."""
        git, begun = repository.git, self.context.spec.origin
        commits = [each for each in self.exchanges if each.commit]
        branch = commits[-1].branch if commits else None
        tip = (git.resolve(f"refs/heads/{branch}") or commits[-1].commit) if commits else None
        if tip and tip != checkout.head and git.resolve(tip) is None:
            raise _gone()
        is_merged = tip and checkout.head and (tip == checkout.head or precedes(git, tip, checkout.head))
        if commits and commits[-1].is_undone and not is_merged:
            tip, branch = next((each.commit for each in reversed(commits) if each.stands), None), None
        is_elsewhere = (
            begun.head
            and begun.head != checkout.head
            and not is_merged
            and begun.branch != repository.branch()
            and not (checkout.head and git.resolve(begun.head) and precedes(git, begun.head, checkout.head))
        )
        if is_elsewhere:
            note = "Your checkout is on another line of history than this thread, so the run does not see it."
            snapshot = commit_snapshot(repository, tip) if tip else self.context.spec.snapshot
            return snapshot.model_copy(update={"warnings": (note,)}), branch
        if tip is None or is_merged:
            return checkout, branch
        settled = {each.commit for each in commits if each.commit and (each.is_applied or each.is_undone)}
        tree, clashes = carried_over(git, tip, checkout, since=begun.head, but=settled)
        note = (
            f"Your own edits to {some_of(clashes)} conflict with this thread's change, so the run does not"
            " see them, and `apply` will refuse. `undo` drops that change."
        )
        head_tree, warnings = git.tree_of(tip), (*checkout.warnings, *[note] * bool(clashes))
        return Snapshot(
            head=tip, head_tree=head_tree, tree=tree, dirty=tree != head_tree, warnings=warnings
        ), branch


def following(
    spec: RunSpec, earlier: Earlier, repository: Repository, *, inherits: bool, keeps_snapshot: bool
) -> RunSpec:
    """After a commit it makes another. An inherited goal that made none is finished too, in one commit."""
    last, checkout = earlier.context, spec.snapshot
    snapshot, branch = (checkout, None) if keeps_snapshot else earlier.start(repository, checkout)
    if not spec.team.commits:  # a review is of all that the user has not committed
        snapshot = snapshot.model_copy(update={"head": checkout.head, "head_tree": checkout.head_tree})
    changes: dict[str, Any] = {"snapshot": snapshot, "begun": last.spec.origin}
    tree, files = snapshot.tree, _last_changed(earlier.exchanges)
    is_unfinished = last.spec.team.commits and not (last.delivery or last.applied or last.is_undone)
    if inherits and spec.team.commits and is_unfinished:
        best = last.best.candidate if last.best else None
        progress = best.tree if best else last.tree
        if repository.git.resolve(progress, "tree") is None:
            raise _gone()
        merged = trees.merge(repository.git, base=last.spec.snapshot.tree, ours=tree, theirs=progress)
        tree = tree if isinstance(merged, trees.Clash) else merged
        files = best.files if best else last.plan.files if last.plan else files
        imputations = spec.imputations.model_copy(update={"history": prompting.attempt_history(last)})
        changes |= {"goal": f"{last.goal}\n{spec.goal}", "request": spec.goal, "imputations": imputations}
    if inherits and spec.team.commits and earlier.last_goal:
        changes["files"] = spec.files or earlier.last_goal.spec.files
    recap = last.recap or last.spec.predecessor
    predecessor = Predecessor(
        run=last.spec.id,
        tree=tree,
        branch=branch,
        files=files,
        exchanges=earlier.exchanges,
        summary=recap.summary if recap else "",
        summarized=recap.summarized if recap else 0,
    )
    return spec.model_copy(update={**changes, "predecessor": predecessor})


def _last_changed(exchanges: Sequence[Exchange]) -> tuple[str, ...]:
    return next((each.files for each in reversed(exchanges) if each.stands), ())


def _gone() -> UsageError:
    return UsageError("The repository no longer holds that run's files.", "Start a new run.")
