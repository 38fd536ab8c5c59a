"""What a goal permits: by its Intent, or by an English verb with its object and no negation."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property

from ruchat.core.intent import Intent, Kind
from ruchat.core.repository import basename, stem
from ruchat.core.text import regex
from ruchat.core.work import Scope

_REMOVE = (
    r"remov(?:e|ing)|delet(?:e|ing)|drop|renam(?:e|ing)|mov(?:e|ing)|replace|inline|merge|split|extract"
    r"|get rid of|eliminate|retire|strip|prune|clean ?up|consolidate|combine|convert|migrate|turn"
)
_SKIP = r"skip|disable|ignore|xfail|quarantine|mark|comment out"
_EDIT = r"update|updating|change|adjust|correct|rewrite|relax|loosen|refactor|edit|modify|adapt|port|simplify"
_ADD = r"add|write|create|extend"
_CONFIGURE = r"configure|set ?up|set|switch|enable|register|use"
_CLAUSE_END = regex(
    r"[.;!?](?:\s|$)|\n\n|\b(?:so|to|until|that|which|because|when|if|but|without|from|in|into"
    r"|with|for|make|makes"
    r"|fix|keep|keeping|leave|leaving|while|then|causing|breaking|failing the)\b"
    rf"|(?:\band|,) (?:also )?(?:{_EDIT}|{_ADD}|run|check|ensure|verify|get)"
    r"(?= (?:the|a|an|all|its|their|tests?)\b)"
)
_NEGATION = regex(r"(?:\bnot|n[o'\u2019]t|\bnever|\bwithout|\bno|\bavoid|instead of)\b(?:[\w ,]|\.\w){0,30}$")
_TESTS = (
    r"(?:\b|_)(?:tests?|specs?|assertions?|expectations?|snapshots?)(?:\b|_)(?! (?:fail|error|pass|green))"
)
_FAULTY_TESTS = regex(
    r"\b(?:tests?|test_\w+|assertions?|expectations?)(?: itself)? (?:is|are) (?:wrong"
    r"|incorrect|outdated|obsolete|stale)"
    r"|\b(?:wrong|incorrect|outdated|obsolete|stale) (?:tests?|assertions?|expectations?|expected value)\b"
)
_RUNNER = (
    r"\b(?:pytest|conftest|jest|vitest|mocha|tox|addopts|testpaths|autouse|fixtures?|markers?)\b"
    r"|\btest\W{0,2}(?:script|runner|target|command|config\w*|framework)"
)
_CLUTTER = (
    r"\b(?:unused|dead|deprecated|obsolete|legacy|redundant|duplicated?) (?:\w+ )?(?:code|func"
    r"|method|class|help|def)"
)
_COSMETIC = regex(
    r"\b(?:comments?|docs?|doc ?strings?|doctests?|document(?:ation|ed)?|jsdoc|javadoc|rustdoc"
    r"|typos?|spelling"
    r"|formatting|reformat|format (?:the |this )?(?:code|files?|\S+\.\w+)"
    r"|(?:re)?indent(?:ation)?|white ?space"
    r"|blank lines?|newline|line (?:length|endings?)|long lines?|style|lint\w*|pep ?8|noqa"
    r"|licen[sc]e|copyright"
    r"|todos?|ruff|flake8|prettier|gofmt|rustfmt|mypy|eslint|tidy)\b"
)
_BEHAVIOUR = regex(
    r"\b(?:ignore|skipped|skip|handle|crash|accept|allow|support|treat|implement|fill in)(?:e?[sd])?\b"
)
_SUITE = r"(?:\b|_|py)tests?(?:\b|_)|\b(?:specs?|suite|ci|checks?|jest)\b"
_VERDICT = r"\b(?:pass\w*|green|fail\w*|red|fix)\b"
_REACH = 160


@dataclass(frozen=True)
class Permissions:
    text: str
    intent: Intent = field(default_factory=Intent)

    @classmethod
    def of(cls, scope: Scope) -> "Permissions":
        return cls(scope.goal, scope.intent or Intent())

    def _is_read_as(self, *kinds: Kind) -> bool:
        return self.intent.is_answer and self.intent.kind in kinds

    def names(self, name: str) -> bool:
        return mentions(self._lowered, name.lower())

    def removes(self, name: str) -> bool:
        """Whether it asks to remove, rename or move this definition, or one that holds it."""
        objects = self._removed + " ".join(self.intent.gone).lower()
        named = any(mentions(objects, part) for part in name.lower().split("."))
        passive = re.search(r"\b(?:be|is|are) (?:removed|deleted|renamed|moved)\b", self._lowered)
        return named or bool(passive and self.names(name.rpartition(".")[2]))

    def removes_path(self, path: str) -> bool:
        """Whether it asks to remove, rename or move this file, its module, or a folder above it."""
        steps = path.lower().split("/")
        places = [
            steps[-1],
            stem(path).lower(),
            *("/".join(steps[start:end]) for end in range(len(steps)) for start in range(end)),
        ]
        objects = self._removed
        return any(
            re.search(rf"(?<![\w/]){re.escape(place)}(?!/?\w)", objects)
            for place in (*places, path.lower())
            if place
        )

    @property
    def removes_something(self) -> bool:
        return bool(self._removed or self.intent.gone)

    @property
    def reverts(self) -> bool:
        """As git words it."""
        return self._lowered.startswith("revert ")

    @property
    def restructures(self) -> bool:
        """Whether it leaves open which definitions go."""
        is_said = re.search(_CLUTTER, self._objects(_REMOVE)) or self._objects("refactor|restructure")
        return bool(is_said) or self._is_read_as("refactor")

    @property
    def rewrites(self) -> bool:
        is_said = self._objects("rewrite|shorten|replace|overwrite|regenerate|condense|empty|simplify")
        return bool(is_said) or self._is_read_as("refactor", "docs")

    @property
    def is_cosmetic(self) -> bool:
        """ "Make parse ignore comments" speaks of comments as data."""
        is_asked_for = _COSMETIC.search(self._objects(f"{_ADD}|{_EDIT}|improve|reword|remove")) is not None
        is_said = self._says(_COSMETIC) and (is_asked_for or not self._says(_BEHAVIOUR))
        return is_said or self._is_read_as("docs")

    def may_mean_comments_in(self, paths: Collection[str]) -> bool:
        """Nothing is known of the intent, and the user named these files."""
        return self.intent.kind == "unknown" and set(paths) <= set(self.intent.files)

    @property
    def is_repair(self) -> bool:
        is_said = re.search(r"\b(?:fix\w*|bugs?|broken|wrong|repair)\b", self._lowered)
        return self.wants_green or bool(is_said) or self._is_read_as("fix")

    @property
    def wants_green(self) -> bool:
        if self._is_read_as("checks", "tests"):
            return self.intent.kind == "checks"
        return all(re.search(pattern, self._lowered) for pattern in (_SUITE, _VERDICT))

    @property
    def adds_tests(self) -> bool:
        return bool(re.search(_TESTS, self._objects(_ADD))) or self._is_read_as("tests")

    def removes_test(self, source: str) -> bool:
        """Where the goal names tests, only those may go."""
        objects = self._objects(f"{_REMOVE}|{_SKIP}|rewrite|refactor|parametri[sz]e")
        objects += f"{self._lowered} tests" * self._is_read_as("tests")
        named = re.findall(r"\btest_\w+\b(?!\.\w)", objects)
        is_meant = not named or any(mentions(source.lower(), name) for name in named)
        return is_meant and bool(re.search(_TESTS, objects))

    @property
    def edits_tests(self) -> bool:
        is_said = re.search(_TESTS, self._objects(_EDIT)) or _FAULTY_TESTS.search(self._lowered)
        return bool(is_said) or self._is_read_as("tests")

    def configures(self, path: str) -> bool:
        objects = self._objects(f"{_REMOVE}|{_EDIT}|{_ADD}|{_CONFIGURE}|fix")
        about_runner = re.search(_RUNNER + r"(?! fail)", objects) and not re.search(r"\bfail", objects)
        is_named = self._says(re.compile(rf"(?<!\w){re.escape(basename(path).lower())}(?!\w)"))
        in_place = is_named and objects and re.search(_RUNNER + r"|\btests?\b", self._lowered)
        dedicated = is_named and not re.search(r"(?i)package|pyproject|cargo|make|setup", path)
        return bool(about_runner or dedicated or (in_place and not self.wants_green))

    @property
    def _removed(self) -> str:
        """The words for what is to go. Where a model reads the goal as a removal, they are all of it."""
        return (
            self._lowered if self._is_read_as("remove") and not self.intent.gone else self._objects(_REMOVE)
        )

    @cached_property
    def _lowered(self) -> str:
        return self.text.lower()

    def _says(self, pattern: re.Pattern[str]) -> bool:
        return any(not self._is_negated(found.start()) for found in pattern.finditer(self._lowered))

    def _is_negated(self, position: int) -> bool:
        return _NEGATION.search(self._lowered[max(position - 45, 0) : position]) is not None

    def _objects(self, verbs: str) -> str:
        """What these verbs are applied to, one clause a line."""
        return "".join(
            _CLAUSE_END.split(self._lowered[verb.end() : verb.end() + _REACH], maxsplit=1)[0] + "\n"
            for verb in re.finditer(rf"\b(?:{verbs})\b(?!\()", self._lowered)
            if not self._is_negated(verb.start())
        )


def mentions(text: str, name: str) -> bool:
    return bool(name) and name in text and re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text) is not None
