import sys

from tests.support.tools import evidence_of_fix, fetched, in_terminal, install_wheels, stamps

CALC = "def add(a, b):\n    return a - b\n"
TESTS = "from calc import add\n\ndef test_add():\n    assert add(1, 2) == 3\n"
MANAGE = """import os
from django.core.management import execute_from_command_line

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "settings")
execute_from_command_line()
"""
SETTINGS = """INSTALLED_APPS = ["django.contrib.staticfiles", "shop"]
DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": "db.sqlite3"}}
STORAGES = {"staticfiles": {"BACKEND": "django.contrib.staticfiles.storage.ManifestStaticFilesStorage"}}
STATIC_URL, STATIC_ROOT = "/static/", "collected"
"""
SHOP_TESTS = """from django.templatetags.static import static
from django.test import TestCase
from shop.calc import add

class Shop(TestCase):
    def test_add(self):
        self.assertEqual(add(1, 2), 3)

    def test_style(self):
        self.assertTrue(static("shop.css"))
"""
WORKSPACE = """[project]
name = "shop"
version = "1"
dependencies = ["calc"]
[tool.uv]
workspace.members = ["libs/*"]
sources.calc.workspace = true
"""
MEMBER = """[project]
name = "calc"
version = "1"
[build-system]
requires = ["uv_build"]
build-backend = "uv_build"
"""
TOX = """[testenv]
skip_install = true
deps = pytest
setenv = SHOP = open
commands = python -m pytest {posargs}
"""


def test_django_with_collected_static_files(project):
    files = {"manage.py": MANAGE, "settings.py": SETTINGS, ".gitignore": ".venv\ncollected\n"}
    files |= {"shop/__init__.py": "", "shop/static/shop.css": "p {}\n"}
    shop = project({**files, "shop/calc.py": CALC, "shop/tests.py": SHOP_TESTS})
    install_wheels(shop.root, "django")
    in_terminal(shop.root, str(shop.root / ".venv/bin/python"), "manage.py", "collectstatic")
    assert [(f.check, f.id) for f in shop.baseline.failures] == [("django", "shop.tests.Shop.test_add")]
    assert evidence_of_fix(shop, "shop/calc.py") == "fixed"


def test_a_uv_workspace_keeps_its_environment_and_lock_file(project):
    files = {"pyproject.toml": WORKSPACE, "libs/calc/pyproject.toml": MEMBER, ".gitignore": ".venv\n"}
    source = "libs/calc/src/calc/__init__.py"
    shop = project({**files, source: CALC, "tests/test_shop.py": TESTS}, commands=["uv run pytest"])
    in_terminal(shop.root, "uv", "sync", "--offline", "--python", sys.executable)
    install_wheels(shop.root, "pytest")
    before = stamps(shop.root / ".venv", shop.root / "uv.lock")
    assert list(shop.failures) == list(project(None).failures) == ["tests/test_shop.py::test_add"]
    assert evidence_of_fix(shop, source) == "fixed"
    assert stamps(shop.root / ".venv", shop.root / "uv.lock") == before


def test_tox_lends_its_environment_and_variables(project):
    tests = f"import os\n{TESTS}\ndef test_open():\n    assert os.environ['SHOP'] == 'open'\n"
    calc = project({"tox.ini": TOX, ".gitignore": ".tox\n", "calc.py": CALC, "test_calc.py": tests})
    wheels = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(fetched("wheels"))}
    in_terminal(calc.root, "tox", "-e", "py", "--notest", **wheels)
    before = stamps(calc.root / ".tox")
    by_tox = project(None, commands=["tox -e py"])
    assert list(calc.failures) == list(by_tox.failures) == ["test_calc.py::test_add"]
    assert evidence_of_fix(calc, "calc.py") == "fixed"
    assert stamps(calc.root / ".tox") == before
