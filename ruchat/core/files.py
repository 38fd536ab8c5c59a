"""The files that a run may see, and what their paths say about them."""

import re
from collections.abc import Mapping
from typing import Protocol

_TEST_PATH = re.compile(
    r"(^|/)(tests?|__tests__|specs?|testdata)/"
    r"|(^|/)(test_[^/]*|tests?|conftest|test-[^/]*)\.(py|[cm]?[jt]sx?|rs|c|cc|cpp|sh)$"
    r"|[._-](test|spec)\.\w+$|_tests\.(py|rs)$|Tests?\.java$"
)


def is_test_path(path: str) -> bool:
    return _TEST_PATH.search(path) is not None


class Files(Protocol):
    """One tree of the repository. Paths are relative to its root, with forward slashes."""

    def blobs(self) -> Mapping[str, str]:
        """Every readable regular file, with its git blob id."""

    def read(self, path: str) -> bytes | None:
        """None where there is no such file. Raises ForbiddenPathError for a path that is off limits."""
