"""The files that a run may see, and what their paths say about them."""

from collections.abc import Mapping
from typing import Protocol

from ruchat.core.regex import regex

_TEST_PATH = regex(
    r"(^|/)(tests?|__tests__|specs?|testdata)/"
    r"|(^|/)(test_[^/]*|tests?|conftest|test-[^/]*)\.(py|[cm]?[jt]sx?|rs|c|cc|cpp|sh)$"
    r"|[._-](test|spec)\.\w+$|_tests\.(py|rs)$|Tests?\.java$"
)
_SECRET_NAME = regex(
    r"\.env([._-].*|rc)?|.*\.env|id_(rsa|dsa|ecdsa|ed25519)([_-][^.]*)?"
    r"|.*\.(pem|key|p8|p12|pfx|ppk|jks|keystore|kdbx|tfvars|tfstate(\.backup)?)"
    r"|[._]netrc|\.(npmrc|pypirc|pgpass|htpasswd|git-credentials|dockercfg|secrets)"
    r"|\.?(credentials|secrets?|client_secret.*|service[_-]account.*)\.(json|ya?ml|toml|ini)"
)
_SECRET_FOLDER = regex(r"(^|/)\.(ssh|aws|gnupg|kube)/")
_TEMPLATE_NAME = regex(r"(^|[._-])(example|sample|template|dist)(\.|$)")


def is_secret_path(path: str) -> bool:
    """Whether the name is one that credentials go by. A template such as `.env.example` is not."""
    folder, _, name = path.lower().rpartition("/")
    if _SECRET_FOLDER.search(folder + "/"):
        return True
    if not _SECRET_NAME.fullmatch(name):
        return False
    # A site's key is often named after the site, so only settings files can be templates.
    return name.endswith((".pem", ".key")) or not _TEMPLATE_NAME.search(name)


def is_test_path(path: str) -> bool:
    lowered = path.lower()  # a cheap look first, since this is asked of every file
    return ("test" in lowered or "spec" in lowered) and _TEST_PATH.search(path) is not None


class Files(Protocol):
    """One tree of the repository. Paths are relative to its root, with forward slashes."""

    def blobs(self) -> Mapping[str, str]:
        """Every readable regular file, with its git blob id."""

    def read(self, path: str) -> bytes | None:
        """None where there is no such file. Raises ForbiddenPathError for a path that is off limits."""
