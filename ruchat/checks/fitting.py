"""What the baseline shows that the checks need: ignored files, or the root as their folder."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ruchat.checks.baseline import baseline_of
from ruchat.checks.environment import Environment
from ruchat.checks.obstacles import Obstacles
from ruchat.checks.runner import Check
from ruchat.core.checks import CheckResult, CheckSettings
from ruchat.core.text import regex

MOST_FITTINGS = 6  # a test names one missing file at a time

_LOST = regex(
    r"(?i)no such file|not found|no module named|cannot find|can't open|no rule to make|ENOENT|missing script"
)


async def fitted(
    environment: Environment, tree: str, results: Sequence[CheckResult], cache: Path
) -> CheckSettings:
    settings, links = environment.settings, list(environment.settings.link)
    obstacles = Obstacles(environment.worktree, environment.toolchain.sandbox)
    for path in dict.fromkeys(path for result in results for path in result.wants):
        folder = posixpath.dirname(path)
        is_one_of_several = bool(folder) and any(posixpath.dirname(link) == folder for link in links)
        links.append(folder if is_one_of_several and obstacles.is_harmless_folder(folder) else path)
    from_start = [
        check.line
        for check, result in zip(environment.checks, results, strict=True)
        if check.line in settings.from_start
        and not await _belongs_at_root(environment, tree, check, result, cache)
    ]
    return settings.model_copy(update={"link": tuple(dict.fromkeys(links)), "from_start": tuple(from_start)})


async def _belongs_at_root(
    environment: Environment, tree: str, check: Check, here: CheckResult, cache: Path
) -> bool:
    root = environment.worktree.path
    words = [word for word in re.findall(r"[\w.][\w./-]*", check.line) if re.search(r"\w[./]", word[:250])]
    is_here, is_there = (
        any((place / word[:250]).exists() for word in words) for place in (root / check.folder, root)
    )
    if is_here or is_there or here.status == "passed":
        return is_there and not is_here
    if here.passed and not _is_lost(here):
        return False
    there = await baseline_of(environment, tree, replace(check, folder=""), cache)
    return there.status == "passed" or (_is_lost(here) and not _is_lost(there))


def _is_lost(result: CheckResult) -> bool:
    return result.status in ("broken", "empty") or any(_LOST.search(each.summary) for each in result.failures)
