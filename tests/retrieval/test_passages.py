from ruchat.agent.tools.citations import UNFOUNDED, Citations
from ruchat.code.syntax import TreeSitterSyntax
from ruchat.retrieval.indexing import file_passages


def cut(path, text, characters=600):
    return file_passages(
        path, text if isinstance(text, bytes) else text.encode(), TreeSitterSyntax(), characters
    )


def test_code_is_cut_by_definition_and_prose_by_heading():
    code = cut("a.py", "import os\n\n\nclass A:\n    def b(self):\n        pass\n")
    prose = cut("a.md", "# One\n```sh\n# no heading\n```\n## Two\nText\n")
    assert [(each.name, each.start, each.end) for each in code] == [("", 1, 1), ("A", 4, 4), ("A.b", 5, 6)]
    assert [(each.name, each.start) for each in prose] == [("One", 1), ("Two", 5)]


def test_a_bom_and_crlf_change_nothing():
    text = "def a():\n    return 1\n"
    assert cut("a.py", "\ufeff" + text.replace("\n", "\r\n")) == cut("a.py", text)


def test_what_is_too_long_is_split_and_nothing_is_lost():
    text = "def a():\n" + "".join(f"    x{n} = {n}\n" for n in range(200)) + f"    y = '{'z' * 450}'\n"
    passages = cut("a.py", text, 200)
    assert max(len(" ".join(each.text.split())) for each in passages) <= 200
    assert "".join("".join(each.text for each in passages).split()) == "".join(text.split())


def test_binary_minified_and_generated_files_are_skipped():
    assert cut("a.png", b"\x89PNG\0\0") == cut("a.js", "a=1;" * 50_000) == cut("uv.lock", "a = 1\n") == []


def test_only_citations_that_exist_survive():
    citations = Citations(["src/a.py"], lambda path: b"1\n2\n3\n")
    text, cited = citations.checked("See a.py:2-9, a.py:4 and b.py:1, at 10:30 on example.com:80.")
    assert text == f"See src/a.py:2-3, {UNFOUNDED} and {UNFOUNDED}, at 10:30 on example.com:80."
    assert cited == ("src/a.py:2",)
