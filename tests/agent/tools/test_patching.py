"""Whole changes, through the real worktree, guards and checks."""

import asyncio

import pytest

from ruchat.agent.tools.patching import ApplyPatch, CloseDraft
from ruchat.agent.tools.tool import Workbench
from ruchat.agent.tools.verification import Judge
from ruchat.config.settings import Settings
from ruchat.core.checks import CheckSettings
from ruchat.core.spec import RunSpec
from ruchat.core.work import Scope
from ruchat.git.repository import Repository
from ruchat.git.worktree import Worktree
from tests.support.edits import block
from tests.support.repos import make_repo

SHOP = {
    "shop/__init__.py": "",
    "shop/util.py": "def half(n):\n    return n // 2\n",
    "shop/prices.py": "from .util import half\n\n\ndef price(n):\n    return half(n)\n",
    "README.md": ">>> price(3)\n1\n",
    "test_prices.py": (
        "from shop.prices import price\n\n\ndef test_odd():\n    assert price(5) == 2.5\n\n\n"
        "class TestSmall:\n    def test_one(self):\n        assert price(1) == 0\n"
    ),
}
SCOPE = Scope(files=(), goal="Make price exact for odd amounts", is_open=True)


@pytest.fixture
def bench(tmp_path, monkeypatch):
    make_repo(tmp_path / "shop", SHOP)
    repository = Repository.discover(tmp_path / "shop")
    spec = RunSpec.model_construct(
        id="run", goal=SCOPE.goal, snapshot=repository.snapshot(), checks=CheckSettings(), files=(), tests=()
    )
    with Worktree.acquire(repository, tmp_path / "cache") as worktree:
        worktree.restore(spec.snapshot.tree)
        yield Workbench(spec, repository, worktree, Settings(), tmp_path / "cache", list)


def test_a_draft_and_a_reply_on_top_of_it_are_one_change(bench):
    tests = SHOP["test_prices.py"].replace("== 0", "== 0.5").replace("TestSmall", "TestLittle")
    bench.worktree.write(
        {"shop/util.py": b"def exact(n):\n    return n / 2\n", "test_prices.py": tests.encode()}
    )
    assert "shop/prices.py:1" in asyncio.run(CloseDraft(scope=SCOPE).run(bench)).message

    reply = block("import half", "import exact", "prices.py") + block("half(n)", "exact(n)", "prices.py")
    candidate = asyncio.run(ApplyPatch(diff=reply + block("1", "1.5", "README.md"), scope=SCOPE).run(bench))
    assert candidate.changed_tests == ("test_prices.py::TestSmall::test_one",)
    assert "shop/util.py:half" in candidate.remarks[0]

    judge = Judge(targets=(), files=candidate.files, altered_tests=candidate.altered_tests)
    judgement = asyncio.run(judge.run(bench))
    assert (judgement.evidence, judgement.fixed) == ("fixed", ("test_prices.py::test_odd",))


@pytest.mark.parametrize(
    "reply",
    [
        "diff --git a/shop/util.py b/shop/aid.py\nrename from shop/util.py\nrename to shop/aid.py\n",
        "*** Delete File: shop/util.py\n*** Add File: shop/aid.py\n+def half(n):\n+    return n // 2\n",
    ],
)
def test_a_reply_that_only_moves_a_file_gets_its_importers_updated(bench, reply):
    candidate = asyncio.run(ApplyPatch(diff=reply, scope=SCOPE).run(bench))

    assert candidate.files == ("shop/aid.py", "shop/prices.py", "shop/util.py")
    assert "from .aid import half" in bench.text("shop/prices.py")
