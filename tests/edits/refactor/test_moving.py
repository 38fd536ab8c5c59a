"""In these projects `«old|new»` marks each place that must change."""

import re

import pytest

from ruchat.core.errors import UsageError
from ruchat.edits.refactor.moving import importers_after_move, mentions_left

PACKAGE = {"src/shop/__init__.py": "", "src/shop/base.py": "", "src/shop/util.py": "def f(): ...\n"}
MOVES = {
    "a script's module": (
        "util.py",
        "helpers.py",
        {
            "util.py": "def f(): ...\n",
            "a.py": "import «util|helpers»\ndef g(util): return util.x\n«util|helpers».f('util.py', é=1)\n",
            "b.py": "import «util|helpers as util»\nhelpers = util.f()\n",
            "c.py": "def g():\n    from «util|helpers» import f\n    import_module('«util|helpers»')\n",
            "d.py": "import a\na.«util|helpers».f()\n",
            "e.py": "«import shop\nimport util|import helpers\nimport shop»\n",
        },
    ),
    "into a package": (
        "util.py",
        "lib/util.py",
        {"util.py": "", "a.py": "«import util|from lib import util»\nutil.f()\n"},
    ),
    "within a package": (
        "src/shop/util.py",
        "src/shop/core/helpers.py",
        {
            **PACKAGE,
            "src/shop/util.py": "from «.|..» import base\nimport os\ndef f(): ...\n",
            "src/shop/cart.py": "from . import base«, util|\nfrom .core import helpers»\n"
            "if TYPE_CHECKING:\n    from «.util|.core.helpers» import (\n        f,  # why\n    )\n"
            'x: "«util|helpers».Kind"\n',
            "tests/test_a.py": "import shop.«util|core.helpers»\nshop.«util|core.helpers».f()\n"
            "patch('shop.«util|core.helpers».os.getcwd')\n",
        },
    ),
    "a package": (
        "src/shop",
        "src/store",
        {
            **PACKAGE,
            "src/shop/cart.py": "from . import util\nfrom «shop|store».util import f\n",
            "a.py": "import «shop|store».util\n«shop|store».util.f(«shop|store».base)\n",
        },
    ),
    "a module that its function hides": (
        "p/f.py",
        "p/g.py",
        {"p/f.py": "def f(): ...\n", "p/__init__.py": "from .«f|g» import f\n", "a.py": "from p import f\n"},
    ),
    "a namesake of the standard library": (
        "random.py",
        "dice.py",
        {
            "random.py": "def roll(): ...\n",
            "a.py": "import random\n",
            "b.py": "from «random|dice» import roll\n",
        },
    ),
    "typescript": (
        "src/a.ts",
        "src/b/index.ts",
        {
            "src/a.ts": "import data from '«./|../»data.json';\nimport a from 'a';\n",
            "src/data.json": "",
            "src/c.ts": "export * from './«a|b/index».js';\nimport('./«a|b»');\nimport '@/«a|b»';\n"
            "f('./a');\n",
            "test/c.js": "jest.mock('../src/«a|b»');\nrequire('../src/«a|b/index».ts');\n",
        },
    ),
    "an index file": ("lib/index.js", "lib/a.js", {"lib/index.js": "", "lib/b.js": "require('«.|./a»');\n"}),
    "c": ("inc/a.h", "inc/x/b.h", {"inc/a.h": "", "a.c": '#include "«a|x/b».h"\n#include <a.h>\n'}),
    "go": ("a.go", "b.go", {"a.go": "package a\n"}),
}


@pytest.mark.parametrize(("source", "target", "texts"), MOVES.values(), ids=MOVES)
def test_importers_follow_a_move(index_of, source, target, texts):
    marks = re.compile(r"«([^|]*)\|([^»]*)»")
    index = index_of({path: marks.sub(r"\1", text) for path, text in texts.items()})
    assert importers_after_move(index, source, target) == {
        re.sub(f"^{source}", target, path): marks.sub(r"\2", text)
        for path, text in texts.items()
        if "«" in text
    }


def test_an_imported_module_needs_a_name_that_python_can_import(index_of):
    with pytest.raises(UsageError, match="cannot import `my-util`"):
        importers_after_move(index_of({"util.py": "", "a.py": "import util\n"}), "util.py", "my-util.py")


def test_mentions_of_the_old_name_are_found(index_of):
    texts = {"src/shop/__init__.py": "", "a.md": "shop.i18n_x\n::: shop.i18n\n", "b.toml": "x = 'i18n.py'\n"}
    assert mentions_left(index_of(texts), "src/shop/i18n.py") == ["a.md:2", "b.toml:1"]
