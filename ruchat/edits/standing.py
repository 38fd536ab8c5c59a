"""How the tests in the source stood at the baseline, and what their runner calls them."""

import re
from collections import defaultdict
from collections.abc import Collection
from pathlib import PurePosixPath

from ruchat.core.checks import Baseline
from ruchat.core.regex import regex

_PLACEHOLDER = regex(r"%[a-z#]|\$\{.*?\}|\$[\w.]+")
_TITLED = regex(r"\.[cm]?[jt]sx?$")


class Standing:
    def __init__(self, baseline: Baseline) -> None:
        self.failures = [each for each in baseline.failures if each.kind != "diagnostic"]
        self._failing = {each.id for each in self.failures}
        self._skipped = {id for result in baseline.results for id in result.skipped}
        self._skipped -= {id for result in baseline.results for id in result.passed}
        listed = [id for result in baseline.results for id in (*result.passed, *result.skipped)]
        self.lists_tests = bool(listed) or any(each.kind == "test" for each in self.failures)
        self._by_file: dict[str, list[str]] = defaultdict(list)
        for id in dict.fromkeys([*listed, *(each.id for each in self.failures)]):
            self._by_file[id.partition("::")[0]].append(id)

    def in_file(self, path: str) -> list[str]:
        return self._by_file.get(path, [])

    def naming(self, text: str) -> list[str]:
        return [id for ids in self._by_file.values() for id in ids if text in id]

    def ids(self, path: str, name: str, others: Collection[str] = ()) -> list[str]:
        """`others` are the file's other tests. A class may inherit a test, and a title may be a template."""
        own = self.in_file(path)
        if _TITLED.search(path):
            title = ".*".join(map(re.escape, _PLACEHOLDER.split(name)))
            pattern = re.compile(rf"(^|::|> |^(?!.*::).* ){title}( #\d+| > .*)?$", re.S)
            return list(filter(pattern.search, own or self._without_a_file("")))
        short = name.rpartition(".")[2]
        if own:
            spelt = {id: function_of(id).partition("::")[2].replace("::", ".") for id in own if short in id}
            return [
                id
                for id, each in spelt.items()
                if each == name or (each.endswith(f".{short}") and "." in name and each not in others)
            ]
        wanted = {short, PurePosixPath(path).stem} if path.endswith(".py") else {short}
        return [id for id in self._without_a_file(short) if wanted <= set(re.split(r"\W+", function_of(id)))]

    def fails(self, path: str, ids: Collection[str]) -> bool | None:
        """A test that could not even load counts as failing. None where no check tells."""
        if ids:
            return not self._failing.isdisjoint(ids)
        hidden = (each for each in self.failures if each.hides is not None)
        if any(each.test_path == path or (each.hides == "" and not self.lists_tests) for each in hidden):
            return True
        return None

    def never_ran(self, path: str, ids: Collection[str]) -> bool:
        """Whether the test was skipped, or lies in a file that the runner does not take for a suite."""
        is_unlisted = bool(self.lists_tests and not re.search("(?i)test|spec", PurePosixPath(path).name))
        return (
            self._skipped.issuperset(ids)
            if ids
            else is_unlisted and path.endswith(".py") and not self.in_file(path)
        )

    def _without_a_file(self, text: str) -> list[str]:
        return [id for id in self.naming(text) if not re.match(r"[^:]*\.(py|[cm]?[jt]sx?)(::|$)", id)]


def function_of(id: str) -> str:
    """Without pytest's parameters."""
    return id.partition("[")[0] if ".py::" in id else id
