"""One small project in each language, with a test that calls a method that calls a helper."""

from ruchat.core.checks import Failure, Location


def failure(path=None, name=None, summary="assert 1 == 2", at=(), detail=""):
    return Failure(
        id=f"{path}::{name}",
        check="tests",
        test_path=path,
        test_name=name,
        summary=summary,
        detail=detail,
        locations=tuple(Location(path=where, line=line) for where, line in at),
    )


PYTHON = {
    "src/shop/__init__.py": "from .cart import Cart\n",
    "src/shop/cart.py": '''import json
import os

from . import money
from .money import RATE as TAX


class Cart:
    """Things to buy."""

    def __init__(self):
        self.items = []

    def __len__(self):
        return len(self.items)

    def add(self, price):
        self.items.append(price)

    @property
    def total(self):
        return money.rounded(sum(self.items) * TAX)

    def dump(self):
        return json.dumps(self.items)


if __name__ == "__main__":
    print(os.name)
''',
    "src/shop/money.py": '''RATE = 1.2


def rounded(amount):
    """To whole cents.

    Halves go to the even cent.
    """
    return int(amount * 100) / 100


def median(values):
    """The middle of the sorted values."""
    return sorted(values)[len(values) // 2]


def format_price(amount):
    """With a currency sign and thousands separators."""
    raise NotImplementedError
''',
    "src/shop/legacy.py": "class Order:\n    def total(self):\n        return 0\n\n\n"
    "def rounded(x):\n    return x\n",
    "tests/conftest.py": "import pytest\nfrom shop import Cart\n\n@pytest.fixture\ndef cart():\n"
    "    return Cart()\n",
    "tests/test_cart.py": "def test_total(cart):\n    cart.add(1)\n    assert cart.total == 1.2\n\n\n"
    "def test_add(cart):\n    cart.add(1)\n    assert len(cart) == 1\n",
    "tests/test_money.py": "from shop.money import median\n\n\ndef test_median_of_even_list():\n"
    "    assert median([1, 2]) == 1.5\n",
    "README.md": "Shop\n" + "text\n" * 60 + "Installation needs a compiler.\n",
}

JAVASCRIPT = {
    "src/cart.js": "const { rounded: round } = require('./money');\nclass Cart {\n  constructor() {\n"
    "    this.sum = 0;\n  }\n  total() {\n    return round(this.sum);\n  }\n}\nmodule.exports = Cart;\n",
    "src/money.js": "function rounded(x) {\n  return x + 1;\n}\n\nmodule.exports = { rounded };\n",
    "src/legacy.js": "exports.rounded = (x) => x;\n",
    "test/cart.test.js": "const Basket = require('../src/cart');\ndescribe('cart', () => {\n  let cart;\n"
    "  beforeEach(() => { cart = new Basket(); });\n  it('sums up', () => {\n    ok(cart.total());\n"
    "  });\n});\n",
}

TYPESCRIPT = {
    "src/index.ts": "export * from './cart.js';\n",
    "src/cart.ts": "import * as money from './money';\nexport class Cart {\n  sum = 0;\n  total(): number {\n"
    "    return money.rounded(this.sum);\n  }\n}\n",
    "src/money.ts": "export const rounded = (x: number) => x + 1;\n",
    "src/legacy.ts": "export const rounded = (x: number) => x;\n",
    "src/cart.spec.ts": "import { Cart } from '.';\ntest('sums up', () => {\n"
    "  ok(new Cart().total());\n});\n",
}

RUST = {
    "src/lib.rs": "pub mod cart;\nmod legacy;\nmod money;\n",
    "src/cart.rs": "use crate::money::{self, rounded};\npub struct Cart {\n    sum: u32,\n}\nimpl Cart {\n"
    "    pub fn new() -> Self {\n        Cart { sum: 0 }\n    }\n    pub fn total(&self) -> u32 {\n"
    "        rounded(self.sum)\n    }\n}\n\n#[cfg(test)]\nmod tests {\n    use super::*;\n    #[test]\n"
    "    fn sums_up() {\n        assert_eq!(Cart::new().total(), 0);\n    }\n}\n",
    "src/money.rs": "/// To whole cents.\npub fn rounded(x: u32) -> u32 {\n    x + 1\n}\n",
    "src/legacy.rs": "pub fn rounded(x: u32) -> u32 {\n    x\n}\n",
}

GO = {
    "cart/cart.go": 'package cart\nimport "shop/money"\ntype Cart struct {\n\tsum int\n}\n'
    "func New() *Cart { return &Cart{} }\nfunc (c *Cart) Total() int {\n\treturn money.Rounded(c.sum)\n}\n",
    "money/money.go": "package money\nfunc Rounded(x int) int {\n\treturn x + 1\n}\n",
    "legacy/legacy.go": "package legacy\nfunc Rounded(x int) int {\n\treturn x\n}\n",
    "cart/cart_test.go": "package cart\nfunc TestSumsUp(t *testing.T) {\n\tc := New()\n"
    "\tcheck(c.Total())\n}\n",
}

JAVA = {
    "src/shop/Cart.java": "package shop;\nimport shop.money.Money;\nclass Cart {\n  int sum;\n"
    "  int total() {\n"
    "    return Money.rounded(sum);\n  }\n}\n",
    "src/shop/money/Money.java": "class Money {\n  static int rounded(int x) {\n    return x + 1;\n  }\n}\n",
    "src/shop/legacy/Money.java": "class Money {\n  static int rounded(int x) {\n    return x;\n  }\n}\n",
    "test/shop/CartTest.java": "class CartTest {\n  @Test\n  void sumsUp() {\n"
    "    ok(new Cart().total());\n  }\n}\n",
}

C = {
    "cart.c": '#include "money.h"\nint total(int sum) {\n  return rounded(sum);\n}\n',
    "money.h": "int rounded(int x);\n",
    "money.c": "int rounded(int x) {\n  return x + 1;\n}\n",
    "legacy.c": "static int rounded(int x) {\n  return x;\n}\n",
    "test_cart.c": "void test_sums_up(void) {\n  assert(total(0) == 0);\n}\n",
}

CPP = {
    "cart.hpp": "class Cart {\n  int sum;\n  int total();\n};\n",
    "cart.cpp": '#include "money.hpp"\nint Cart::total() {\n  return money::rounded(sum);\n}\n',
    "money.hpp": "namespace money {\nint rounded(int x) {\n  return x + 1;\n}\n}\n",
    "legacy.cpp": "int rounded(int x) {\n  return x;\n}\n",
    "cart_test.cpp": "TEST(CartTest, SumsUp) {\n  Cart cart;\n  EXPECT_EQ(cart.total(), 0);\n}\n",
}

SHOPS = {
    "python": (PYTHON, failure("tests/test_cart.py", "test_total")),
    "javascript": (JAVASCRIPT, failure("test/cart.test.js", "sums up")),
    "typescript": (TYPESCRIPT, failure("src/cart.spec.ts", "sums up")),
    "rust": (RUST, failure(None, "sums_up")),
    "go": (GO, failure(None, "TestSumsUp")),
    "java": (JAVA, failure(None, "sumsUp")),
    "c": (C, failure("test_cart.c", "test_sums_up")),
    "cpp": (CPP, failure(None, "SumsUp")),
}
