"""Syntax errors in JSON, TOML, YAML, XML and INI files."""

import configparser
import json
import re
import tomllib
from collections.abc import Callable
from xml.parsers import expat

from ruchat.core.symbols import SyntaxProblem
from ruchat.core.text import regex
from ruchat.edits.paths import suffix

_JSON_WITH_COMMENTS = regex(r"(^|/)([jt]sconfig[^/]*|\.(vscode|devcontainer)/.*|\.\w+rc\.json)$")
_TEMPLATE = regex(r"(?<!\$)\{\{|\{%|<%")


def _yaml(text: str) -> None:
    import yaml

    try:
        # Events only, so tags such as !Ref pass, and aliases are not expanded.
        for _ in () if _TEMPLATE.search(text) and not _parses_as_a_template(text) else yaml.parse(text):
            pass
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        raise ValueError(f"{getattr(error, 'problem', error)}: line {mark.line + 1 if mark else 1}") from None


def _parses_as_a_template(text: str) -> bool:
    """Whether its placeholders all stand in quotes, as in Ansible. Helm's do not, and are no YAML yet."""
    return not _TEMPLATE.search(re.sub(r"""\".*\"|'.*'""", "", text))


def _ini(text: str) -> None:
    if re.search(r"^\[", text, re.M):
        configparser.RawConfigParser(strict=False, allow_no_value=True).read_string(text)


def _json_lines(text: str) -> None:
    for number, line in enumerate(text.split("\n")):
        json.loads("\n" * number + line if line.strip() and not _is_json(line) else "0")


def _is_json(line: str) -> bool:
    try:
        json.loads(line)
    except ValueError:
        return False
    return True


_READERS: dict[str, Callable[[str], object]] = {
    ".toml": tomllib.loads,
    ".jsonl": _json_lines,
    **dict.fromkeys((".json", ".ipynb"), json.loads),
    **dict.fromkeys((".yaml", ".yml"), _yaml),
    **dict.fromkeys((".ini", ".cfg"), _ini),
    **dict.fromkeys(
        (".xml", ".svg", ".plist", ".csproj", ".xsd"), lambda text: expat.ParserCreate().Parse(text, True)
    ),
}


def data_problems(path: str, text: str) -> list[SyntaxProblem]:
    try:
        if (read := _READERS.get(suffix(path))) and not (
            read is json.loads and _JSON_WITH_COMMENTS.search(path)
        ):
            read(text)
    except (ValueError, RecursionError, configparser.Error, expat.ExpatError) as error:
        line = re.search(r"line:? +(\d+)", str(error))
        message = re.split(r": line | \(at |\n", str(error))[0]
        return [SyntaxProblem(line=int(line[1]) if line else text.count("\n") + 1, message=message)]
    return []
