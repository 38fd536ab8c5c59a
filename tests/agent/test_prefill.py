import pytest

from ruchat.agent.stages.worker.prefill import prefill_for
from ruchat.agent.tools.briefings import Briefing
from ruchat.code.syntax import TreeSitterSyntax


def prefilled(path, source):
    syntax = TreeSitterSyntax()
    symbol, lines = syntax.definitions(path, source)[-1], source.splitlines(True)
    brief = Briefing(
        symbol=symbol,
        language=syntax.language(path),
        source="".join(lines[symbol.start - 1 : symbol.end]),
        header="".join(lines[symbol.start - 1 : symbol.body - 1]),
        needs=(),
        tests=(),
    )
    return prefill_for(brief)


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
