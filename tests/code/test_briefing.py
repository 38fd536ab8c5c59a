import pytest

from ruchat.code.briefing import needs, repository_map
from tests.support.shops import PYTHON, RUST


def test_a_method_needs_its_fields_constants_callees_and_imports_and_no_more(index_of):
    index = index_of(PYTHON)
    assert needs(index, index.find("Cart.total")[0]) == [
        "class Cart:\n    def __init__(self):\n        self.items = []",
        "    def add(self, price):\n        self.items.append(price)",
        "RATE = 1.2",
        'def rounded(amount):\n    """To whole cents."""',
        "from . import money",
        "from .money import RATE as TAX",
    ]
    assert needs(index, index.find("median")[0]) == []


def test_a_rust_method_needs_its_struct(index_of):
    index = index_of(RUST)
    assert needs(index, index.find("Cart.total")[0]) == [
        "pub struct Cart {\n    sum: u32,\n}",
        "// To whole cents.\npub fn rounded(x: u32) -> u32",
        "use crate::money::{self, rounded};",
    ]


def test_a_stub_needs_what_its_file_has_ready_for_it(index_of):
    index = index_of({"a.py": "import re\nWORD = 'a+'\ndef other(): return 1\ndef count(text):\n    pass\n"})
    assert needs(index, index.find("count")[0]) == ["import re", "WORD = 'a+'"]


@pytest.mark.parametrize("limit", [0, 60, 300, 5000])
def test_the_map_fits_and_starts_with_the_focus(index_of, limit):
    text = repository_map(index_of(PYTHON), ["src/shop/cart.py"], limit)
    assert len(text) <= limit
    assert text.startswith("src/shop/cart.py\n  class Cart:\n") == (limit > 0)
    assert ("README.md" in text) == (limit == 5000)


def test_another_class_s_method_does_not_look_nested(index_of):
    user = "class User:\n    def shown_name(self):\n        return self.name\n"
    code = 'def known(user):\n    """Has an account."""\n    return 1\n\n\n'
    code += "def greet(user):\n    return known(user) and user.shown_name()\n"
    index = index_of({"user.py": user, "greet.py": code})

    assert "def shown_name(self):\n    return self.name" in needs(index, index.find("greet")[0])
