"""In these files «…» marks what must be added."""

import re

import pytest

from ruchat.core.checks import Failure, Location
from ruchat.edits.refactor.mechanical import completions, mechanical_change

OTHERS = {
    "pkg/__init__.py": "",
    "pkg/tools.py": "def slug(): ...\n",
    "pkg/user.py": "from pkg import a\ndef needs_a(): ...\n",
    "tools.js": "function slug() {}\nfunction hidden() {}\nmodule.exports = { slug };\n",
    "src/tools.rs": "pub fn slug() {}\n",
}


def before(text):
    return re.sub("«.*?»", "", text, flags=re.DOTALL)


def after(text):
    return re.sub("[«»]", "", text)


@pytest.mark.parametrize(
    ("path", "text"),
    [
        (
            "a.py",
            '#!/bin/python\n"""Doc."""\nfrom __future__ import annotations\n\n«import math\n\n»x = math.pi\n',
        ),
        ("a.py", "from collections import «Counter, »deque\nCounter()\n"),
        ("a.py", "import abc\n«from datetime import datetime\n»datetime.now()\n"),
        ("a.py", "«import datetime\n»import os\ndatetime.date.today()\n"),
        ("a.py", "«import urllib.parse\n\n»urllib.parse.quote('')\n"),
        ("a.py", "«import os\n\n»os.path.join('')\n"),
        ("pkg/a.py", "«from pkg.tools import slug\n\n\n»def f(): slug()\n"),
        ("pkg/b.py", "«from .tools import slug\n»from .user import needs_a\nslug()\n"),
        ("a.js", "'use strict';\n\n«const path = require('node:path');\n\n»path.join('a');\n"),
        ("a.mjs", '«import fs from "fs"\n»import os from "os"\nfs.readFileSync(os)\n'),
        ("a.js", "const x = require('./x');\n«const { slug } = require('./tools');\n»slug();\n"),
        ("src/a.rs", "//! Doc.\n\n«use std::collections::HashMap;\n\n»/// F.\nfn f() { HashMap::new(); }\n"),
        ("src/a.rs", "«use crate::tools::slug;\n»use std::fmt::{self};\nfn f() -> fmt::Result { slug() }\n"),
        ("src/a.rs", "mod tests {\n    «use std::rc::Rc;\n    »fn f() { assert!(Rc::new(1)); }\n}\n"),
        (
            "a.go",
            'package a\n\nimport (\n\t"fmt"\n«\t"sort"\n»\t"time"\n)\n\nvar x = f(fmt.A, sort.B, time.C)\n',
        ),
        ("a.go", 'package a\n\n«import "strings"\n\n»var b strings.Builder\n'),
    ],
)
def test_new_code_gets_the_imports_it_lacks(index_of, path, text):
    assert completions(index_of({**OTHERS, path: before(text)}), {path: ""}) == {path: after(text)}


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("a.py", "def f(math): return math.pi\n"),
        ("a.py", "string.upper()\nqueue.append(1)\n"),
        ("a.py", "from x import *\nPath()\n"),
        ("pkg/a.py", "needs_a()\n"),
        ("a.js", "hidden(); path.length;\n"),
        ("a.go", "package a\nfunc f(sort S) { sort.Ints() }\n"),
    ],
)
def test_no_import_is_guessed(index_of, path, text):
    assert completions(index_of({**OTHERS, path: text}), {path: ""}) == {}


def test_a_name_that_was_unbound_before_the_edit_is_left(index_of):
    assert completions(index_of({"a.py": "math.pi\nx = 1\n"}), {"a.py": "math.pi\n"}) == {}


@pytest.mark.parametrize(
    ("path", "summary", "text"),
    [
        ("a.py", "NameError: name 're' is not defined", "«import re\n\n»re.split(os.sep)\n"),
        ("a.js", "ReferenceError: os is not defined", '«const os = require("node:os");\n\n»os.EOL;\n'),
        (
            "a.rs",
            "failed to resolve: use of undeclared type `Rc`",
            "«use std::rc::Rc;\n\n»fn f() { Rc::new(1); }\n",
        ),
        ("a.go", "undefined: fmt", 'package a\n\nimport «(\n\t"fmt"\n\t»"os"«\n)»\n\nvar x = fmt.A(os.B)\n'),
    ],
)
def test_an_undefined_name_in_a_failure_is_imported(index_of, path, summary, text):
    failure = Failure(id="t", check="tests", summary=summary, locations=(Location(path=path, line=1),))
    assert mechanical_change(index_of({path: before(text)}), "fix it", [failure]) == {path: after(text)}


def test_go_imports_left_unused_are_removed(index_of):
    head = 'package a\n\nimport (\n\t_ "embed"\n\t"fmt"\n\t"os"\n)\n\n'
    new = head + "var x = os.Args\n"
    change = completions(index_of({"a.go": new}), {"a.go": head + "var x = fmt.Sprint(os.Args)\n"})
    assert change == {"a.go": new.replace('\t"fmt"\n', "")}


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("a.js", "function f() {}\nfunction g() {}\nmodule.exports = { f«, g» };\n"),
        ("a.js", "function f() {}\nfunction g() {}\nmodule.exports = {\n  f,\n«  g,\n»};\n"),
        ("a.js", "exports.f = 1;\nfunction g() {}\n«exports.g = g;\n»"),
        ("a.ts", "export function f() {}\n«export »function g() {}\n"),
    ],
)
def test_an_added_function_is_exported_in_the_files_style(index_of, path, text):
    old = before(text).replace("function g() {}\n", "")
    assert completions(index_of({path: before(text)}), {path: old}) == {path: after(text)}


def test_a_helper_is_exported_only_when_another_file_imports_it(index_of):
    texts, old = {"a.js": "export const f = g();\nfunction g() {}\n"}, {"a.js": "export const f = 1;\n"}
    assert completions(index_of(texts), old) == {}
    change = completions(index_of({**texts, "b.js": "import { g } from './a.js';\n"}), old)
    assert "export function g" in change["a.js"]


def test_a_go_import_named_like_a_parameter_stays(index_of):
    text = 'package a\n\nimport "net/url"\n\nfunc f(url *url.URL) {}\n'
    assert completions(index_of({"a.go": text}), {"a.go": ""}) == {}
