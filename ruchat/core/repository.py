"""The user's repository: the files that a run may see, where it began, and where its change went."""

from collections.abc import Collection, Mapping
from typing import Literal, Protocol

from ruchat.core.data import Frozen
from ruchat.core.text import regex

_TEST_PATH = regex(
    r"(^|/)(tests?|__tests__|specs?|testdata)/"
    r"|(^|/)(test_[^/]*|tests?|conftest|test-[^/]*)\.(py|[cm]?[jt]sx?|rs|c|cc|cpp|sh)$"
    r"|[._-](test|spec)\.\w+$|_tests\.(py|rs)$|Tests?\.(java|kt)$"
)
_SECRET_NAME = regex(
    r"\.env([._-].*|rc)?|.*\.env|id_(rsa|dsa|ecdsa|ed25519)([_-][^.]*)?"
    r"|.*\.(pem|key|p8|p12|pfx|ppk|jks|keystore|kdbx|tfvars|tfstate(\.backup)?)"
    r"|[._]netrc|\.(npmrc|pypirc|pgpass|htpasswd|git-credentials|dockercfg|secrets)"
    r"|\.?(credentials|secrets?|client_secret.*|service[_-]account.*)\.(json|ya?ml|toml|ini)"
)
_SECRET_FOLDER = regex(r"(^|/)\.(ssh|aws|gnupg|kube)/")
_TEMPLATE_NAME = regex(r"(^|[._-])(example|sample|template|dist)(\.|$)")


class Snapshot(Frozen):
    head: str | None  # None before the first commit
    head_tree: str
    tree: str  # HEAD plus the uncommitted work
    dirty: bool
    warnings: tuple[str, ...] = ()


class Delivery(Frozen):
    branch: str
    commit: str
    files: tuple[str, ...]
    tree: str  # the run's tree, with whatever a hook rewrote
    warnings: tuple[str, ...] = ()


class HookRejection(Frozen):
    """A hook or the signing program refused the commit."""

    output: str
    timed_out: bool = False
    is_about_message: bool = False


class HookChange(Frozen):
    """The change reaches into the hooks themselves, so none has run."""

    hook_files: tuple[str, ...]


class Rewritten(Frozen):
    """A hook changed a tree that had to be committed exactly, so nothing was."""

    rewritten_tree: str
    diff: str


class Applied(Frozen):
    mode: Literal["commit", "files", "already"]
    commit: str | None = None  # the commit that the checkout gained
    files: tuple[str, ...] = ()

    def told(self, run: str, verb: str) -> str:
        """Empty where nothing was to be done."""
        how = f"as commit {self.commit[:10]}" if self.commit else "as uncommitted edits, beside your own"
        return f"Run {run} is {verb} {how}: {', '.join(self.files)}" * (self.mode != "already")


def is_secret_path(path: str) -> bool:
    """Whether the name is one that credentials go by. A template such as `.env.example` is not."""
    folder, _, name = path.lower().rpartition("/")
    if "." in folder and _SECRET_FOLDER.search(folder + "/"):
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


def basename(path: str) -> str:
    return path.rpartition("/")[2]


def stem(path: str) -> str:
    """What a module goes by: its file's name, or its folder's."""
    folder, _, name = path.rpartition("/")
    name = name.lstrip(".").partition(".")[0]
    return basename(folder) if name in ("__init__", "index", "mod") and folder else name


def new_path(written: str, start: str, known: Collection[str]) -> str:
    """A new file lies below the user's folder, unless only the root has the folder that it names."""
    top = written.partition("/")[0] + "/"
    has_top = [any(path.startswith(place + top) for path in known) for place in (f"{start}/", "")]
    return written if not start or (has_top[1] and not has_top[0]) else f"{start}/{written}"
