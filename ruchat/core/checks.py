"""How a project's checks are run, what they said, and how much that proves."""

from collections.abc import Iterable, Sequence
from typing import Literal

from pydantic import NonNegativeInt, PositiveFloat, PositiveInt

from ruchat.core.data import Frozen, Strict
from ruchat.core.symbols import Symbol
from ruchat.core.text import clip

MAX_LOG_CHARACTERS = 12_000  # for each check

Evidence = Literal["fixed", "unbroken", "unchecked"]
Proof = Literal["existing", "example", "written"]
FailureKind = Literal[
    "test",
    "hang",
    "load",  # a collection or compile error
    "dependency",  # a third-party module or plugin is not installed
    "diagnostic",  # a finding of a formatter, linter or type checker
    "check",  # the whole check, which says nothing more exact
]

EXAMPLE = "example: "  # starts the name of its check, and the id of its failure
GOAL = "the goal"  # the id of a failure that ruchat finds by comparing a change with the Intent
Language = Literal["python", "javascript", "go", "rust"]


class Location(Frozen):
    path: str  # relative to the repository's root
    line: int


class Failure(Frozen):
    """A failing test, a compiler error, or a whole check that reports no single tests."""

    id: str  # unique across checks, and stable when lines move; a test's id is the one its runner takes
    check: str
    test_path: str | None = None
    test_name: str | None = None  # as the source spells it: no module, class or parameters
    summary: str  # the one line that says what went wrong
    detail: str = ""  # the few lines that explain it; no absolute paths, durations or addresses
    locations: tuple[Location, ...] = ()  # inside the repository, innermost last
    kind: FailureKind = "test"
    hides: str | None = None  # tests whose ids start with this could not run

    @property
    def line(self) -> str:
        """The id of a compiler's error is its file and its message, which need not be said twice."""
        place, _, message = self.id.partition(": ")
        return f"{place if message and message in self.summary else self.id}: {self.summary}"


class CheckResult(Frozen):
    name: str
    command: str
    required: bool = False  # given by the user, as a command or an example, so it must exit 0
    status: Literal["passed", "failed", "timeout", "broken", "empty"]  # broken: could not start
    passed: tuple[str, ...] = ()
    failures: tuple[Failure, ...] = ()
    output: str = ""
    seconds: float = 0.0
    slowest: float = 0.0  # seconds of the longest test, or of the smallest unit that the runner times
    skipped: tuple[str, ...] = ()
    lists_passes: bool = True  # False where the runner names only its failures
    cut_short: bool = False  # ended by the limit for one test, although no test hung
    excused: tuple[str, ...] = ()  # flaky, or short of a dependency: they say nothing about a patch
    warnings: tuple[str, ...] = ()
    hints: tuple[str, ...] = ()  # the settings that would take the sandbox out of its way
    blocked: tuple[str, ...] = ()  # the failures that those are for
    wants: tuple[str, ...] = ()  # harmless files that it misses, since git ignores them
    may_be_the_bug: bool = False  # it is broken by tracked code


def log_of(results: Iterable[CheckResult]) -> str:
    return "".join(
        f"$ {each.command}\n{clip(each.output, MAX_LOG_CHARACTERS).rstrip()}\n[{each.status}]\n"
        for each in results
    )


class Baseline(Frozen):
    """The checks before any change."""

    results: tuple[CheckResult, ...] = ()
    warnings: tuple[str, ...] = ()

    @property
    def hints(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(hint for result in self.results for hint in result.hints))

    @property
    def failures(self) -> tuple[Failure, ...]:
        """A test that two checks run appears once."""
        return tuple({failure.id: failure for result in self.results for failure in result.failures}.values())


class Judgement(Frozen):
    """A candidate's checks, compared with the baseline."""

    evidence: Evidence
    proof: Proof | None = None  # what makes it `fixed`
    fixed: tuple[str, ...] = ()  # failed before, pass now
    remaining: tuple[Failure, ...] = ()  # had to go and are still there, as they fail now
    regressed: tuple[Failure, ...] = ()
    warnings: tuple[str, ...] = ()
    hints: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()  # packages that it needs, and that are not installed
    log: str = ""  # for people; no prompt holds it
    doubt: str = ""  # why another candidate may be better, though this one passed
    misses_the_report: bool = False  # what reproduced the bug goes wrong exactly as before
    bypassed: Symbol | None = None  # a helper that may be the cause, and that it no longer calls
    behaviour: str = ""  # equal for candidates that gave the same results
    with_test: str = ""  # the tree that was judged, where a reproducing test has joined the candidate

    @property
    def passed(self) -> bool:
        return not self.remaining and not self.regressed

    @property
    def convinces(self) -> bool:
        return self.passed and not self.doubt

    def failing(self, failure: Failure) -> "Judgement":
        evidence = "unbroken" if self.evidence == "fixed" else self.evidence
        changes = {"remaining": (*self.remaining, failure), "evidence": evidence, "proof": None, "doubt": ""}
        return self.model_copy(update=changes)

    def proven(self, proof: Proof, fixed: Iterable[str]) -> "Judgement":
        changes = {"evidence": "fixed", "proof": proof, "fixed": tuple(dict.fromkeys((*self.fixed, *fixed)))}
        return self.model_copy(update=changes)

    def mends_some_of(self, failures: Sequence[Failure]) -> bool:
        left = {each.id for each in self.remaining}
        return bool(left) and not self.regressed and left < {each.id for each in failures}


class Coverage(Frozen):
    """How often each line ran: path, then line, then (failing tests, passing tests)."""

    failing: int
    passing: int
    lines: dict[str, dict[int, tuple[int, int]]]


class CheckSettings(Strict):
    commands: tuple[str, ...] = ()  # each must exit 0; replaces detection
    compare: dict[str, str] = {}  # name to command; each is compared with its own baseline
    enabled: bool = True
    examples: bool = True  # whether the goal's own examples are run
    timeout: PositiveFloat | None = None  # by default derived from the baseline
    repeats: NonNegativeInt | None = None  # by default it depends on the suite's time
    setup: tuple[str, ...] = ()  # commands that prepare a worktree
    link: tuple[str, ...] = ()  # ignored files of the checkout that the checks need
    start: str = ""  # the folder that the user was in
    from_start: tuple[str, ...] = ()  # those of the commands that run there, and not at the root

    def started_in(self, folder: str, has_typed_the_commands: bool) -> "CheckSettings":
        from_start = self.commands if folder and has_typed_the_commands else ()
        return self.model_copy(update={"start": folder, "from_start": from_start})


class SandboxSettings(Strict):
    """Only the user's own settings may hold these."""

    mode: Literal["auto", "require", "off"] = "auto"
    """`require` runs no check without bubblewrap. `off` keeps only the limits and the filtered variables."""
    scripts: bool = False
    """Let a model run scripts even without bubblewrap."""
    network: bool = False
    """Share the machine's whole network, and pass the proxy variables."""
    readable: tuple[str, ...] = ()
    """Existing paths outside the checkout. A relative one starts at your home folder."""
    writable: tuple[str, ...] = ()
    """The same, and checks may write there."""
    pass_env: tuple[str, ...] = ()
    """More variables, by name or by a pattern such as `SHOP_*`; never `RUCHAT_API_KEY`."""
    memory_mb: PositiveInt = 4096
    """For each process (`RLIMIT_DATA`), and for all together. AddressSanitizer needs far more."""
    processes: PositiveInt = 1024
    """Alive at once."""
    output_mb: PositiveInt = 16
    """Past this the command is ended, and the start and the end of its output are kept."""


class Snippet(Frozen):
    """A call of the project's code that can run by itself."""

    language: Language
    call: str
    imports: tuple[tuple[str, str], ...]  # each name that it uses, and the file that defines it
    setup: tuple[str, ...] = ()  # statements that come first

    @property
    def text(self) -> str:
        return "; ".join([*(each.rstrip(";") for each in self.setup), self.call])


class Observation(Frozen):
    """What came of running a Snippet."""

    value: str = ""  # as its language shows it
    error: str = ""  # the type and the message
    is_deliberate: bool = False  # the project's code raised the error itself
    effects: str = ""  # what it printed, and what became of its arguments
    locations: tuple[Location, ...] = ()  # of the error, innermost last
    lines: tuple[Location, ...] = ()  # that ran, where the language tells

    @property
    def outcome(self) -> str:
        return self.error or self.value

    @property
    def shown(self) -> str:
        return f"{self.value} {self.effects}"


class Example(Snippet):
    expected: str  # a literal
    is_new: bool = False  # the call cannot be made before the change

    @property
    def name(self) -> str:
        return f"{EXAMPLE}{self.call} gives {self.expected}"
