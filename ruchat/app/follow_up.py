"""A run that starts where another one ended."""

from ruchat.app.history import History
from ruchat.core.context import Context
from ruchat.core.errors import UsageError
from ruchat.core.repository import Delivery, Snapshot
from ruchat.core.spec import Imputations, Predecessor, RunSpec
from ruchat.core.text import clip
from ruchat.stages import views
from ruchat.workspace.git import trees
from ruchat.workspace.git.repository import Repository


def earlier_run(history: History, reference: str) -> Context:
    context = history.recorded(reference)
    run = context.spec.id
    if history.is_live(run) or context.status == "waiting":
        raise UsageError(f"Run {run} has not ended.", f"`ruchat runs tell {run} TEXT` steers it.")
    return context.root


def following(spec: RunSpec, earlier: Context, repository: Repository) -> RunSpec:
    """After a commit it makes another. Otherwise it finishes the earlier goal too, in one commit."""
    delivery, best = earlier.delivery, earlier.best.candidate if earlier.best else None
    branch: str | None
    if delivery:
        snapshot = _after(repository, delivery)
        tree, goal, branch = snapshot.tree, spec.goal, delivery.branch
    else:
        snapshot, before = earlier.spec.snapshot, earlier.spec.predecessor
        tree, goal = best.tree if best else earlier.tree, f"{earlier.goal}\n{spec.goal}"
        branch = before.branch if before else None
        _require_tree(repository, tree)
    predecessor = Predecessor(
        run=earlier.spec.id,
        tree=tree,
        branch=branch,
        files=best.files if best else earlier.plan.files if earlier.plan else (),
        symbols=best.symbols if best else (),
    )
    done = f"Already done, and to be kept: {clip(earlier.goal, 600)}" if delivery else ""
    summary = earlier.summary if delivery else views.history(earlier)
    return spec.model_copy(
        update={
            "goal": goal,
            "snapshot": snapshot,
            "predecessor": predecessor,
            "files": spec.files or earlier.spec.files,
            "imputations": Imputations(history=summary, context=done),
        }
    )


def _after(repository: Repository, delivery: Delivery) -> Snapshot:
    """The run's tree, with whatever its branch has gained since."""
    git = repository.git
    _require_tree(repository, delivery.commit)
    head = git.resolve(f"refs/heads/{delivery.branch}") or delivery.commit
    committed, head_tree = (git.tree_of(each) for each in (delivery.commit, head))
    tree = trees.merge(
        git, base=committed, ours=head_tree, theirs=git.resolve(delivery.tree, "tree") or committed
    )
    tree = head_tree if isinstance(tree, trees.Clash) else tree
    return Snapshot(head=head, head_tree=head_tree, tree=tree, dirty=tree != head_tree)


def _require_tree(repository: Repository, id: str) -> None:
    if repository.git.resolve(id, "tree") is None:
        raise UsageError("The repository no longer holds that run's files.", "Start a new run.")
