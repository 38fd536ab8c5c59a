"""`manage.py test`, through the unittest probe. A project that has set pytest up for Django keeps pytest."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from ruchat.checks.runner import (
    PYTHON,
    PYTHON_MANIFESTS,
    PYTHON_TEST,
    Ask,
    Check,
    Project,
    Runner,
    outermost,
    within,
)
from ruchat.checks.runners.pytest import NEEDS_PYTEST
from ruchat.core.text import regex

_PROBE = "-m ruchat_probe.unittest_main --through"
_STARTED = regex(
    r"""(?:(?P<python>\bpython[\d.]*|"\$RUCHAT_PYTHON")(?: -[BuW]\w*)* """
    r"""|(?<![^\s;&])(?=[\w./]*manage\.py |django-admin ))"""
    r"(?P<what>\S*manage\.py(?= test\b)|\S*run_?tests\.py|(?:-m django|django-admin)(?= test\b))"
)
_SETTINGS = regex(r"""DJANGO_SETTINGS_MODULE["'],\s*["']([\w.]+)["']""")
_MANIFESTS = ("*/staticfiles.json", "*/*/staticfiles.json")
_FOR_PYTEST = regex(r"DJANGO_SETTINGS_MODULE|--ds\b|django\.setup\(|settings\.configure\(")


class Django(Runner):
    name = "django"
    command = '"$RUCHAT_PYTHON" manage.py test --noinput'
    suffixes = PYTHON
    order = 5
    in_recipe = r"manage\.py test"
    no_tests = r"^Found 0 test"

    def detect(self, project: Project) -> Iterator[Check]:
        for folder in _sites(project):
            tests = [path for path in project.paths if within(path, folder) and PYTHON_TEST.search(path)]
            settings = [
                project.text(p) for p in project.paths if p.endswith(("conftest.py", *PYTHON_MANIFESTS))
            ]
            is_set_up = any("pytest" in text and _FOR_PYTEST.search(text) for text in settings)
            if not is_set_up and not any(NEEDS_PYTEST.search(project.text(path)) for path in tests):
                yield self.suite(folder)

    def links(self, project: Project) -> list[str]:
        """What `collectstatic` and `compilemessages` wrote. Django never names these when it misses them."""
        sites = [project.checkout / site for site in _sites(project)]
        manifests = (file for site in sites for glob in _MANIFESTS for file in site.glob(glob))
        catalogues = (path.removesuffix(".po") + ".mo" for path in project.paths if path.endswith(".po"))
        return [*(file.relative_to(project.checkout).as_posix() for file in manifests), *catalogues]

    def select(self, check: Check, paths: Sequence[str], names: Sequence[str]) -> list[str]:
        return [check.relative(path).removesuffix(".py").replace("/", ".") for path in paths]

    async def preamble(self, project: Project, commands: str, ask: Ask) -> str:
        """For pytest and examples, which do not go through manage.py."""
        found = [
            name for site in _sites(project) for name in _SETTINGS.findall(project.text(site, "manage.py"))
        ]
        files = (path for path in project.paths if path.endswith(("conftest.py", *PYTHON_MANIFESTS)))
        if len(found) != 1 or any(_FOR_PYTEST.search(project.text(path)) for path in files):
            return ""
        return f'export DJANGO_SETTINGS_MODULE="${{DJANGO_SETTINGS_MODULE:-{found[0]}}}"'

    def instrument(self, line: str, imports: Path) -> str:
        def through_the_probe(found: re.Match[str]) -> str:
            what = "django" if "django" in found["what"].split("/")[-1] else found["what"]
            return f"{found['python'] or '${RUCHAT_PYTHON:-python3}'} {_PROBE} {what}"

        return _STARTED.sub(through_the_probe, line)

    def names_in(self, path: str, text: str) -> list[str]:
        return [posixpath.splitext(path)[0].replace("/", ".")] if "django" in text else []


def _sites(project: Project) -> list[str]:
    folders = project.folders_with("manage.py")
    return outermost([folder for folder in folders if "django" in project.text(folder, "manage.py").lower()])
