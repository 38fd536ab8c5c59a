"""A thread of runs: what a follow-up knows of the runs before it."""

from ruchat.core.data import Frozen


class Exchange(Frozen):
    """One earlier run: what the user said, and what came of it. Its texts are clipped."""

    run: str
    request: str = ""
    attached: str = ""
    remarks: tuple[str, ...] = ()  # what the user said while it worked
    answer: str = ""
    objections: tuple[str, ...] = ()  # of critics, or the findings of a review
    failure: str = ""  # why it has nothing to show
    diff: str = ""
    files: tuple[str, ...] = ()  # that it changed
    leads: tuple[str, ...] = ()  # texts that name what it was about, the most telling first
    is_goal: bool = False  # its team commits
    commit: str | None = None
    branch: str | None = None
    is_applied: bool = False
    is_undone: bool = False

    @property
    def stands(self) -> bool:
        return self.commit is not None and not self.is_undone


class Recap(Frozen):
    """The thread, as the models of one run are told it."""

    text: str = ""
    referent: str = ""  # the files and names that a goal means when it names no place of its own
    summary: str = ""
    summarized: int = 0  # how many exchanges the summary covers
