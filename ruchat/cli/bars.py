"""Progress of long work: a bar on a terminal, and elsewhere a line for each quarter of each activity."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ruchat.cli.common import err, plain

_TOO_SMALL_TO_SHOW_BYTES = 5_000_000


@contextmanager
def progress(*, in_bytes: bool = False) -> Iterator[Callable[[str, int, int | None], None]]:
    printed: set[str] = set()

    def as_line(activity: str, done: int, total: int | None) -> None:
        if in_bytes and total is not None and total < _TOO_SMALL_TO_SHOW_BYTES:
            return
        line = plain(activity)
        if total:
            line += f": {4 * done // total * 25}% of " + (
                f"{total / 1e6:,.0f} MB" if in_bytes else f"{total:,}"
            )
        if line not in printed:
            printed.add(line)
            err.print(line)

    if not err.is_terminal:
        yield as_line
        return

    from rich import progress as bars

    amounts = (
        (bars.DownloadColumn(), bars.TransferSpeedColumn()) if in_bytes else (bars.MofNCompleteColumn(),)
    )
    name = bars.TextColumn("{task.description}", markup=False)
    display = bars.Progress(
        name, bars.BarColumn(), *amounts, bars.TimeRemainingColumn(), console=err, transient=True
    )

    def as_bar(activity: str, done: int, total: int | None) -> None:
        if [task.description for task in display.tasks] != [plain(activity)]:
            for earlier in display.task_ids:
                display.remove_task(earlier)
            display.add_task(plain(activity), total=None, completed=done)
        display.update(display.task_ids[0], completed=done, total=total or None)

    with display:
        yield as_bar
