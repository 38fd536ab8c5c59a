import pytest

from ruchat.bench.cutting import without_test

# What comes before the test, the test, and what comes after it.
FILES = {
    "python": (
        "import pytest\n\n\n",
        '# Why.\n@pytest.mark.slow\ndef test_it(\n    tmp_path,\n):\n    one()\n\n    two("}")\n\n\n',
        "def test_it_too():\n    pass\n",
    ),
    "a method": (
        "class TestAll:\n",
        "    async def test_it(self):\n        one()\n\n",
        "    def test_other(self):\n        pass\n",
    ),
    "javascript": (
        'const test = require("node:test");\n\n',
        "test('test_it', () => {\n  one({\n  });\n});\n\n",
        'test("test_it again", () => {});\n',
    ),
    "go": ("package a\n\n", "func test_it(t *testing.T) {\n\tif a {\n\t}\n}\n\n", "func other() {}\n"),
    "rust": ("use a::b;\n\n", "#[test]\nfn test_it() {\n    one();\n}\n\n", "#[test]\nfn other() {}\n"),
}


@pytest.mark.parametrize("end", ["\n", "\r\n"], ids=["lf", "crlf"])
@pytest.mark.parametrize("parts", FILES.values(), ids=FILES)
def test_only_the_named_test_goes(parts, end):
    before, test, after = (part.replace("\n", end).encode() for part in parts)
    assert list(without_test(before + test + after, "test_it")) == [before + after]


def test_the_last_test_leaves_no_blank_lines():
    assert list(without_test(b"import a\n\n\ndef test_it():\n    pass", "test_it")) == [b"import a\n"]


def test_a_title_is_no_pattern():
    source = b'it("adds 1 + 1 (#2)", () => {});\nit("other", () => {});\n'
    assert list(without_test(source, "adds 1 + 1 (#2)")) == [b'it("other", () => {});\n']
    assert not list(without_test(source, "adds.*"))
