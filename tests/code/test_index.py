import subprocess
import sys

import pytest

from ruchat.code.index import CodeIndex
from ruchat.code.syntax import TreeSitterSyntax
from tests.support.repos import MemoryFiles
from tests.support.shops import PYTHON, RUST, SHOPS, failure


def names(symbols):
    return sorted(symbol.name for symbol in symbols)


@pytest.mark.parametrize("language", SHOPS)
def test_a_test_reaches_the_imported_helper_and_not_its_namesake(index_of, language):
    files, failed = SHOPS[language]
    index = index_of(files)
    helpers = [s for s in index.reach(failed) if s.short_name.lower() == "rounded"]
    assert ["money" in helper.path for helper in helpers] == [True]
    [total] = index.callers(helpers[0])
    assert total.short_name.lower() == "total"
    assert index.test_of(failed) in index.callers(total)
    assert index.test_of(failed).path in index.affected_tests([helpers[0].path])
    assert index.affected_tests([path for path in files if "legacy" in path]) == []


def test_reach_follows_fixtures_constructors_dunders_properties_and_constants(index_of):
    assert names(index_of(PYTHON).reach(SHOPS["python"][1])) == [
        *("Cart", "Cart.__init__", "Cart.__len__", "Cart.add", "Cart.total"),
        *("RATE", "cart", "rounded", "test_total"),
    ]


def test_reach_follows_set_up_and_inheritance(index_of):
    index = index_of(
        {
            "a.py": "class Base:\n    def run(self):\n        self.step()\nclass Job(Base):\n"
            "    def step(self): ...\nclass Other(Base):\n    def step(self): ...\n",
            "test_a.py": "import a\nclass T:\n    def setUp(self):\n        self.job = a.Job()\n"
            "    def test_it(self):\n        self.job.run()  # not Other\n",
        }
    )
    reached = names(index.reach(failure("test_a.py", "test_it")))
    assert {"Base.run", "Job.step"} <= set(reached)
    assert "Other.step" not in reached


def test_reach_follows_a_visitors_computed_names(index_of):
    index = index_of(
        {
            "a.py": "class V:\n    def run(self, kind):\n        getattr(self, f'visit_{kind}')()\n"
            "    def visit_name(self): ...\n    def other(self): ...\n",
            "test_a.py": "from a import V\ndef test_it():\n    V().run('name')\n",
        }
    )
    assert names(index.reach(failure("test_a.py", "test_it"))) == ["V", "V.run", "V.visit_name", "test_it"]


def test_symbols_are_found_by_name_and_line(index_of):
    index = index_of(PYTHON)
    assert names(index.find("total")) == ["Cart.total", "Order.total"]
    assert (
        index.find("Cart::total")
        == index.find("src/shop/cart.py:Cart.total")
        == (index.at("src/shop/cart.py", 22),)
    )
    assert not index.find('") OR *') and not index.find("") and not index.find("TOTAL")
    assert index.at("src/shop/cart.py", 1) is None
    assert index.at("README.md", 50).name == "lines 41-62"


def test_a_file_with_a_bom_and_crlf_reads_like_a_clean_one(index_of):
    index = index_of({"a.py": b"\xef\xbb\xbfdef a():\r\n\x0c\r\n    return 1\r\n"})
    assert index.source(index.find("a")[0]) == "def a():\n\x0c\n    return 1\n"


def test_binary_minified_and_huge_files_are_skipped(index_of):
    files = {"a.py": b"def f(): pass\0", "a.js": "function f(){};" * 900, "b.py": "def f(): pass\n" * 80_000}
    assert not index_of(files).find("f")


def test_an_outline_holds_signatures_only(index_of):
    assert index_of(PYTHON).outline("src/shop/cart.py").split("\n")[:3] == [
        *("class Cart:", "  def __init__(self):", "  def __len__(self):"),
    ]
    assert index_of(RUST).outline("src/money.rs") == "pub fn rounded(x: u32) -> u32\n"


class Counting(TreeSitterSyntax):
    def __init__(self):
        self.parsed = []

    def definitions(self, path, text):
        self.parsed.append(path)
        return super().definitions(path, text)


def test_only_changed_blobs_are_parsed_and_nothing_stale_is_found(tmp_path):
    files = {f"m{n}.py": f"def f{n}(): pass\n" for n in range(5)}
    assert CodeIndex(MemoryFiles(files), Counting(), tmp_path).find("f0")
    files["m0.py"] = "def changed(): pass\n"
    files["moved.py"] = files.pop("m1.py")
    del files["m2.py"]
    index = CodeIndex(MemoryFiles(files), syntax := Counting(), tmp_path)
    assert [s.path for name in ("f0", "f1", "f2", "changed") for s in index.find(name)] == [
        "moved.py",
        "m0.py",
    ]
    assert syntax.parsed == ["m0.py"]


@pytest.mark.parametrize("damage", [lambda data: b"junk" * 999, lambda data: data[:5000]])
def test_a_damaged_cache_is_rebuilt(index_of, tmp_path, damage):
    expected = index_of(PYTHON).find("median")
    [database] = (tmp_path / "cache").iterdir()
    database.write_bytes(damage(database.read_bytes()))
    assert index_of(PYTHON).find("median") == expected
    assert CodeIndex(MemoryFiles(PYTHON), syntax := Counting(), tmp_path / "cache").find("median")
    assert syntax.parsed == []


def test_a_cache_folder_that_cannot_be_made_costs_only_speed(index_of, tmp_path):
    (tmp_path / "cache").write_text("in the way")
    assert index_of(PYTHON).find("median")


def test_processes_share_one_cache(tmp_path, pytestconfig):
    program = (
        "import pathlib, sys\nfrom ruchat.code.index import CodeIndex\n"
        "from ruchat.code.syntax import TreeSitterSyntax\nfrom tests.support.repos import MemoryFiles\n"
        "files = MemoryFiles({f'm{n}.py': f'def f(): return {n}' for n in range(600)})\n"
        "print(len(CodeIndex(files, TreeSitterSyntax(), pathlib.Path(sys.argv[1])).find('f')))"
    )
    command = [sys.executable, "-c", program, tmp_path]
    running = [subprocess.Popen(command, cwd=pytestconfig.rootpath, stdout=subprocess.PIPE) for _ in range(3)]
    assert [process.communicate()[0].strip() for process in running] == [b"600"] * 3


def test_a_test_reaches_a_module_that_is_one_anonymous_function(index_of):
    index = index_of(
        {
            "index.js": "module.exports = function (args) {\n  return args;\n};\n",
            "test/a.js": "var parse = require('../');\ntest('parses', function (t) {\n  parse([]);\n});\n",
        }
    )
    assert names(index.callees(index.symbols("test/a.js")[-1])) == ["exports"]
