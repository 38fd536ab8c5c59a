import pytest

from ruchat.agent.stages.worker.prefill import end_of_definition, prefill_for
from ruchat.agent.tools.briefings import Briefing
from ruchat.code.syntax import TreeSitterSyntax


def prefilled(path, source):
    return prefill_for(briefing(path, source))


def briefing(path, source):
    syntax = TreeSitterSyntax()
    symbol, lines = syntax.definitions(path, source)[-1], source.splitlines(True)
    return Briefing(
        symbol=symbol,
        language=syntax.language(path),
        source="".join(lines[symbol.start - 1 : symbol.end]),
        header="".join(lines[symbol.start - 1 : symbol.body - 1]),
        needs=(),
        tests=(),
    )


@pytest.mark.parametrize(
    ("path", "source", "body", "rest"),
    [
        ("a.py", "def f():\n    pass\n", "\n    x = 1\n\n    return x\n\n", "print(f())"),
        ("a.py", "def f():\n    pass\n", '\n    return """\ntext\n"""\n', "```\nDone."),
        ("a.py", "class A:\n    def f(self):\n        pass\n", "\n        return 1\n\n", "    def g"),
        ("a.js", "function f() {\n  return 0;\n}\n", "\n  if (x) {\n    y();\n  }\n}\n", "\nf();"),
        ("a.go", "package a\nfunc F() int {\n\treturn 0\n}\n", "\n\treturn 1\n}\n", "func main() {"),
    ],
)
def test_generation_ends_with_the_definition(path, source, body, rest):
    begun = prefilled(path, source)
    answer = begun.prefill + body
    whole = answer + rest

    ends = [begun.end_of_answer(whole[:length]) for length in range(len(begun.prefill), len(whole) + 1)]
    assert set(ends) == {None, len(answer)}


def test_a_long_docstring_is_abridged_in_the_prompt_and_kept_in_the_file():
    documentation = '    """Start.\n\n' + "".join(f"    Line {n}.\n" for n in range(40)) + '    """\n'
    begun = prefilled("a.py", f"def f():\n{documentation}    return 0\n")

    assert "Line 30" not in begun.source + begun.prefill and "return 0" in begun.source
    assert f"def f():\n{documentation}    return 1\n" in begun.restore(begun.prefill + "\n    return 1\n")


OLD, NEW = "def f(a):\n    b = a\n    return b\n", "def f(a):\n    b = -a\n    return b\n"


@pytest.mark.parametrize(
    ("path", "source", "answer"),
    [
        ("a.py", OLD, f"Here it is:\n```python\n{NEW}```\n"),
        ("a.py", OLD, f"This:\n```python\n{OLD.replace('= a', '= a  # wrong')}```\nbecomes\n```\n{NEW}```\n"),
        ("a.py", OLD, f"```python\ndef f(a):\n    b = a\n```\n```\nf(1)\n```\nSo:\n```python\n{NEW}```\n"),
        ("a.py", OLD, f"```python\ndef f(a):\n    # ... as before\n```\nIn full:\n```python\n{NEW}```\n"),
        (
            "a.js",
            "class A {\n  f(a) {\n    return a;\n  }\n}\n",
            "```js\nf(1)\n```\n```js\nf(a) {\n  -a;\n}\n```\n",
        ),
    ],
)
def test_with_no_prefill_generation_ends_after_the_new_version(path, source, answer):
    brief, whole = briefing(path, source), f"{answer}\nUse it so:\n```\nf(1)\n```\n"

    assert {end_of_definition(brief, whole[:length]) for length in range(len(whole))} == {None, len(answer)}


@pytest.mark.parametrize(
    "answer",
    [
        f"```python\n<<<<<<< SEARCH\n{OLD}=======\n{NEW}>>>>>>> REPLACE\n```\n",
        "```diff\n def f(a):\n-    b = a\n+    b = -a\n```\n",
        '```python\ndef f(a):\n    """As in\n    ```\n',
    ],
)
def test_an_answer_that_may_go_on_is_not_ended(answer):
    assert end_of_definition(briefing("a.py", OLD), answer) is None
