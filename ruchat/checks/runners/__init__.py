"""Each module here is one test runner, and is found by being here."""

import pkgutil
from collections.abc import Iterable
from functools import cache
from importlib import import_module

from ruchat.checks.runner import Check, Project, Runner, within
from ruchat.core.checks import CheckSettings


@cache
def built_in() -> tuple[Runner, ...]:
    modules = [import_module(f"{__name__}.{each.name}") for each in pkgutil.iter_modules(__path__)]
    return tuple(
        each()
        for module in modules
        for each in vars(module).values()
        if isinstance(each, type) and issubclass(each, Runner) and each.__module__ == module.__name__
    )


def all_runners(added: Iterable[Runner] = ()) -> tuple[Runner, ...]:
    return tuple(sorted((*added, *built_in()), key=lambda runner: runner.order))


def detect(project: Project, runners: Iterable[Runner]) -> list[Check]:
    project.suites = []
    for runner in runners:
        taken = {(check.folder, check.runner.suffixes) for check in project.suites if check.runner.suffixes}
        project.suites += [c for c in runner.detect(project) if (c.folder, c.runner.suffixes) not in taken]
    return project.suites


def checks_of(project: Project, runners: Iterable[Runner], settings: CheckSettings) -> list[Check]:
    detected = [] if settings.commands else detect(project, runners)
    detected.sort(key=lambda check: not (check.folder and within(f"{settings.start}/", check.folder)))
    return [
        *(check for check in detected if check.name not in settings.compare),
        *(
            Check(line, line, "required", folder=settings.start * (line in settings.from_start))
            for line in dict.fromkeys(settings.commands)
        ),
        *(Check(name, line, "compare") for name, line in settings.compare.items()),
    ]
