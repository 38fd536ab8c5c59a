"""A report with no failing test ends in proof, or says that there is none."""

import json
import shutil

import pytest

from ruchat.core.checks import SandboxSettings
from ruchat.core.intent import Intent
from ruchat.goal.fulfilment import Comparison
from ruchat.sandbox.probe import probe
from tests.support.agent import as_json, edit, reject, run_agent
from tests.support.checkouts import commit
from tests.support.fake_ollama import FakeOllama
from tests.support.repos import git, make_repo
from tests.support.serving import LARGE, SMALL, is_review, prompt, side_role, writer

contained = pytest.mark.skipif(probe(SandboxSettings()).method != "bubblewrap", reason="needs bubblewrap")

PAGING = """\
def pages(total, size):
    return total // size


def footer(total):
    return f"{pages(total, 5)} pages"


def shout(text):
    return text.upper()
"""
TESTS = "from paging import pages\n\n\ndef test_pages():\n    assert pages(10, 5) == 2\n"
REPORT = "pages is wrong when the last page is not full"
NEW_TEST = "def test_a_part_counts():\n    assert pages(11, 5) == 3"


def giving(expression):
    return edit("paging.py", "    return total // size", f"    return {expression}")


RIGHT = giving("-(-total // size)")
WRONG = giving("max(total // size, 1)")


@pytest.fixture
def repo(tmp_path):
    return make_repo(
        tmp_path / "r", {"paging.py": PAGING, "test_paging.py": TESTS, "pytest.ini": "[pytest]\n"}
    )


def result_of(repo, *replies, goal=REPORT, files=(), **others):
    return run_agent(repo, {"Worker": replies, **others}, goal=goal, files=files).result


@pytest.mark.parametrize(
    ("tests", "proof"),
    [
        (edit("test_paging.py", "== 2", f"== 2\n\n\n{NEW_TEST}"), "written"),
        (edit("test_paging.py", "== 2", "== 2\n    assert pages(1, 5) == 1"), "written"),
        (edit("test_more.py", "", f"from paging import pages\n\n\n{NEW_TEST}"), "written"),
        (edit("test_paging.py", "== 2", "== 2\n    assert pages(5, 5) == 1"), None),
        ("", None),
    ],
)
def test_an_added_test_is_proof_if_it_fails_on_the_old_code(repo, tests, proof):
    result = result_of(repo, RIGHT + tests.replace("\n== 2", "\n    assert pages(10, 5) == 2"))
    assert (result.status, result.proof) == ("committed", proof)
    assert result.evidence == ("fixed" if proof else "unbroken")


def test_a_test_that_only_follows_a_rename_proves_nothing(repo):
    result = result_of(repo, goal="please rename pages to page_count everywhere, cheers")
    assert (result.evidence, result.usage.calls, len(result.files)) == ("unbroken", 0, 2)


def test_a_projects_first_test_is_proof_too(tmp_path):
    repo = make_repo(tmp_path / "r", {"paging.py": PAGING})
    test = edit("test_paging.py", "", f"from paging import pages\n\n\n{NEW_TEST}")
    assert result_of(repo, RIGHT + test).proof == "written"


@contained
@pytest.mark.parametrize(
    "goal",
    ["pages(11, 5) liefert 2, richtig wäre 3", "I need `3` here:\n```\n>>> n = 11\n>>> pages(n, 5)\n2\n```"],
)
def test_the_reports_own_call_chooses_among_candidates_and_blocks_none(repo, goal):
    result = result_of(repo, WRONG, RIGHT, goal=goal)
    assert (result.evidence, result.proof) == ("fixed", "example")
    result = result_of(repo, WRONG, goal=goal)
    assert result.evidence == "unbroken" and "but it should give 3" in result.warnings[-1]


@contained
def test_the_reported_error_has_to_go(repo):
    goal = (
        'Traceback (most recent call last):\n  File "run.py", line 1, in <module>\n    print(pages(3, 0))\n'
        '  File "/srv/paging.py", line 2, in pages\nZeroDivisionError: integer division or modulo by zero'
    )
    assert result_of(repo, RIGHT, goal=goal).status == "failed"
    refusing = edit("paging.py", "size):", "size):\n    if not size:\n        raise ValueError('no size')")
    for reply in giving("size and total // size"), refusing.replace("\nsize):", "\ndef pages(total, size):"):
        assert result_of(repo, reply, goal=goal).proof == "example"


def test_a_written_test_guides_the_choice_and_joins_the_change(repo):
    written = {"Reproduction": [f"```python\n{NEW_TEST}\n```"]}
    result = result_of(repo, WRONG, RIGHT, **written)
    assert (result.proof, result.files) == ("written", ("paging.py", "test_paging.py"))
    assert git(repo, "show", f"{result.commit}:test_paging.py") == f"{TESTS}\n\n{NEW_TEST}"
    fenced = result_of(repo, WRONG, RIGHT, files=["paging.py"], **written)
    assert fenced.files == ("paging.py",) and "-(-total" in git(repo, "show", fenced.commit)


@pytest.mark.parametrize("assertion", ["pages(11, 5) == 99", "pages(11, 5) == 2", "pages(unknown) == 3"])
def test_a_mistaken_test_never_blocks_a_right_patch(repo, assertion):
    result = result_of(repo, RIGHT, Reproduction=[f"```python\ndef test_it():\n    assert {assertion}\n```"])
    assert (result.status, result.evidence, result.files) == ("committed", "unbroken", ("paging.py",))


@pytest.mark.parametrize(
    ("goal", "reply", "cause"),
    [
        (
            REPORT,
            edit("paging.py", "    return text.upper()", "    return text.title()"),
            "no bearing on pages",
        ),
        ("paging.py is missing last_page(total)", RIGHT, "`last_page`, which does not exist"),
        ("footer needs a page_size argument", RIGHT, "a parameter `page_size`"),
        pytest.param(
            REPORT,
            edit("paging.py", "    return total // size", "    count = total // size\n    return count"),
            "same results",
            marks=contained,
        ),
    ],
)
def test_a_change_that_does_not_meet_the_goal_is_kept_and_not_committed(repo, goal, reply, cause):
    result = result_of(repo, reply, goal=goal)
    assert result.status == "failed" and cause in result.reason and "--anyway" in result.hints[0]
    assert any(cause in each["cause"] for each in as_json(repo, "runs", "diagnose")["findings"])
    assert as_json(repo, "apply", "--anyway")["mode"] == "commit"


def test_a_word_that_only_looks_like_a_name_need_not_be_defined(repo):
    reply = edit("paging.py", "    return text.upper()", "    return text.replace('_', ' ').upper()")
    assert result_of(repo, reply, goal="Add snake_case support to shout").status == "committed"


def test_the_cause_is_preferred_to_the_symptom(repo):
    (repo / "test_paging.py").write_text(
        "import paging\n\ndef test_it():\n    assert paging.footer(6) == '2 pages'\n"
    )
    inlined = edit(
        "paging.py", '    return f"{pages(total, 5)} pages"', '    return f"{(total + 4) // 5} pages"'
    )
    result = result_of(repo, inlined, RIGHT, goal="make the tests pass")
    assert result.proof == "existing" and "-(-total" in git(repo, "show", result.commit)
    assert "stops calling `pages`" in result_of(repo, inlined, goal="make the tests pass").warnings[0]


def test_definitions_that_share_a_name_are_not_taken_for_versions_of_each_other(index_of):
    book = "class Book:\n    @property\n    def title(self):\n        return self.name\n\n"
    book += "    @title.setter\n    def title(self, text):\n        self.name = shout(text)\n"
    code = Comparison(
        *(index_of({"paging.py": text}) for text in (PAGING + book, PAGING.replace("//", "/") + book)),
        ["paging.py"],
        "",
        Intent(),
    )
    assert [now.name for _, now in code.rewritten] == ["pages"]


def test_a_written_test_goes_where_the_given_check_will_run_it(tmp_path):
    tests = "from paging import pages\n\n\nclass TestFull:\n    def test_pages(self):\n        size = 5\n"
    tests += "        assert pages(10, size) == 2\n\n\n"
    tests += "class TestOther:\n    def test_one(self):\n        assert 1\n"
    repo = make_repo(tmp_path / "r", {"paging.py": PAGING, "test_a.py": TESTS, "test_b.py": tests})
    bare = "```python\n    def test_a_part_counts(self):\n        assert pages(11, 5) == 3\n```"
    replies = {"Worker": [RIGHT], "Reproduction": [bare]}
    result = run_agent(repo, replies, goal=REPORT, check="python -m pytest test_b.py").result

    assert (result.proof, result.files) == ("written", ("paging.py", "test_b.py"))


def test_an_answer_about_the_intent_permits_what_the_goal_asks_for(repo):
    comment = edit("paging.py", "def shout(text):", "# Laut.\ndef shout(text):")
    docs = {"Intent": [{"task": "change only comments or documentation"}]}
    assert result_of(repo, comment, goal="Erkläre kurz, was shout tut", **docs).status == "committed"
    assert result_of(repo, comment, goal="Erkläre kurz, was shout tut").status == "failed"
    assert "comments" in result_of(repo, comment, goal="Erkläre shout in paging.py").warnings[-1]
    rename = {"Intent": [{"task": "rename shout to yell_it"}]}
    assert result_of(repo, goal="Benenne shout in yell_it um", **rename).files == ("paging.py",)


@pytest.mark.parametrize(
    ("reply", "status"),
    [(WRONG, "failed"), (RIGHT + edit("t_test.py", "", "from paging import *\n" + NEW_TEST), "committed")],
)
def test_an_unproven_fix_does_not_land_against_a_live_critic(repo, reply, status):
    def respond(request):
        is_worker = not side_role(request) and not is_review(request)
        return reply if is_worker else writer(verdict=json.dumps(reject("It rounds down.")))(request)

    with FakeOllama(respond, [LARGE]) as server:
        result = run_agent(repo, goal=REPORT, host=server.url, rounds=2, attempts=1).result
    assert result.status == status and "It rounds down." in result.objections[0]
    assert any("apply" in hint and "runs diff" in hint for hint in result.hints) == (status == "failed")
    assert "def footer" in prompt(next(filter(is_review, server.requests)))
    assert result_of(repo, WRONG, Critic_0=[reject("No.")]).status == "committed"


@contained
def test_a_small_model_writes_candidates_until_two_agree(repo):
    bodies = [
        "total // size + (total == 11)",
        "-(-total // size)",
        "(total + size - 1) // size if size > 0 else -(-total // size)",
    ]
    with FakeOllama(writer(*(f"\n    return {each}\n```" for each in bodies)), [SMALL]) as server:
        result = run_agent(repo, goal=REPORT, host=server.url).result
    assert result.evidence == "unbroken" and "-(-total // size)" in git(repo, "show", result.commit)


@contained
def test_two_that_raise_the_same_error_in_other_words_agree(repo):
    body = "\n    if total < 1:\n        raise ValueError('{}')\n    return total // size\n```"
    with FakeOllama(writer(*map(body.format, ["empty", "no items", "too few"])), [SMALL]) as server:
        result = run_agent(repo, goal="pages is wrong to accept an empty total", host=server.url).result
    assert result.status == "committed"


OTHERS = {
    "node": (
        {
            "package.json": '{"type": "module", "scripts": {"test": "node --test"}}',
            "paging.js": "export function pages(total, size) {\n  return Math.floor(total / size);\n}\n",
            "paging.test.js": 'import assert from "node:assert";\nimport test from "node:test";\n'
            'import { pages } from "./paging.js";\n\n'
            'test("full", () => {\n  assert.equal(pages(10, 5), 2);\n});\n',
        },
        "pages",
        "\n  return Math.ceil(total / size);\n}",
        "11, 5), 3);\n});",
    ),
    "go": (
        {
            "go.mod": "module paging\n\ngo 1.19\n",
            "paging.go": "package paging\n\nfunc Pages(total, size int) int {\n\treturn total / size\n}\n",
            "paging_test.go": 'package paging\n\nimport "testing"\n\nfunc TestFull(t *testing.T) {\n'
            "\tif Pages(10, 5) != 2 {\n\t\tt.Fail()\n\t}\n}\n",
        },
        "Pages",
        "\n\treturn (total + size - 1) / size\n}",
        "11, 5) != 3 {\n\t\tt.Fail()\n\t}\n}",
    ),
    "cargo": (
        {
            ".gitignore": "Cargo.lock\n",
            "Cargo.toml": '[package]\nname = "paging"\nversion = "0.1.0"\nedition = "2021"\n'
            "[lib]\ndoctest = false\n",
            "src/lib.rs": "pub fn pages(total: u32, size: u32) -> u32 {\n    total / size\n}\n\n"
            "#[cfg(test)]\nmod tests {\n"
            "    use super::*;\n\n    #[test]\n    fn full() {\n"
            "        assert_eq!(pages(10, 5), 2);\n    }\n}\n",
        },
        "pages",
        "\n    (total + size - 1) / size\n}",
        "11, 5), 3);\n    }",
    ),
}


@contained
@pytest.mark.parametrize("program", OTHERS)
@pytest.mark.parametrize(
    ("goal", "proof"), [("{}(11, 5) da 2 en vez de 3", "example"), ("{} is wrong", "written")]
)
def test_other_languages_get_proof_too(tmp_path, program, goal, proof, warm_go):
    if not shutil.which(program):
        pytest.skip(f"needs {program}")
    files, name, body, test = OTHERS[program]
    with FakeOllama(writer(body, Reproduction=test), [SMALL]) as server:
        repo = make_repo(tmp_path / "r", files)
        result = run_agent(repo, goal=goal.format(name), host=server.url, sandbox=warm_go).result
    assert (result.evidence, result.proof) == ("fixed", proof)


def test_a_small_models_test_joins_the_class_of_its_neighbour(repo):
    commit(
        repo,
        {
            "test_paging.py": "from paging import pages\n\n\nclass TestPages:\n"
            "    def test_full(self):\n        assert pages(10, 5) == 2\n"
        },
    )
    with FakeOllama(
        writer("\n    return -(-total // size)\n```", Reproduction="11, 5) == 3\n```"), [SMALL]
    ) as server:
        result = run_agent(repo, goal=REPORT, host=server.url).result
    assert result.proof == "written" and "10, 5" not in prompt(server.requests[0])
    assert "+    def test_pages_as_reported(self):" in git(repo, "show", result.commit)


@contained
def test_a_small_models_guesses_that_all_differ_are_not_committed(repo):
    replies = (f"\n    return total // size + (total == {n})\n```" for n in (11, 9, 1))
    with FakeOllama(writer(*replies), [SMALL]) as server:
        result = run_agent(repo, goal=REPORT, host=server.url).result
    assert result.status == "failed" and "no two" in result.reason and "--anyway" in result.hints[0]


def test_the_reporters_own_script_is_no_file_to_write(repo):
    run = run_agent(
        repo, {"Worker": [RIGHT]}, goal=f"{REPORT}\n\nnightly.py:\n```\nrun()\n```", no_check=True
    )
    assert run.context.plan.label == "paging.py:pages"


@pytest.mark.parametrize(
    ("later", "status"), [("-(-total // size)", "committed"), ("total // size", "failed")]
)
def test_a_small_models_change_that_is_in_doubt_has_to_be_confirmed(repo, later, status):
    replies = [f"\n    return {each}\n```" for each in ("-(-total // size)", later, later)]
    with FakeOllama(writer(*replies, Reproduction="11, 5) == 99\n```"), [SMALL]) as server:
        assert run_agent(repo, goal=REPORT, host=server.url, rounds=2, attempts=1).result.status == status


def with_a_small_model(repo, goal, *bodies, **sides):
    replies = (f"\n    return {each}\n```" for each in bodies)
    with FakeOllama(writer(*replies, **sides), [SMALL]) as server:
        return run_agent(repo, goal=goal, host=server.url, rounds=2, attempts=1).result, server.requests


def test_a_small_model_works_from_its_own_translation(repo):
    goal = "Die Funktion shout soll hinten immer noch ein Ausrufezeichen anhängen"
    english = "The function shout should always append an exclamation mark."
    _, requests = with_a_small_model(repo, goal, *["text.upper() + '!'"] * 2, Translation=f'{english}" And')
    assert english in prompt(requests[-1]) and "Ausrufezeichen" not in prompt(requests[-1])


def test_a_slip_in_a_translation_permits_no_removal(repo):
    goal = "Die Funktion shout soll hinten immer alle Leerzeichen ganz entfernen"
    result, _ = with_a_small_model(repo, goal, *["text.upper().rstrip()"] * 2, Translation='Remove shout."')
    assert "def shout" in git(repo, "show", f"{result.commit}:paging.py")


def test_a_small_models_lone_fix_with_no_proof_is_kept_back(repo):
    result, _ = with_a_small_model(repo, REPORT, "-(-total // size)", "total // size")
    assert result.status == "failed" and "--anyway" in result.hints[0]


@contained
@pytest.mark.parametrize(
    ("body", "status"),
    [("max(total, size) // size", "committed"), ("total // size + (total > 11)", "failed")],
)
def test_an_example_that_chance_could_meet_has_to_single_out_one_slip(repo, body, status):
    commit(
        repo,
        {
            "paging.py": f"def pages(total, size):\n    return {body}\n",
            "test_paging.py": "import paging\n\ndef test_it():\n    assert paging.pages(5, 5) > 0\n",
        },
    )
    goal = "pages(11, 5) gives 2 but it should be " + ("1" if status == "committed" else "3")
    with FakeOllama(lambda _: f"\n    return {body}\n```", [SMALL]) as server:
        assert run_agent(repo, goal=goal, host=server.url, rounds=1, attempts=2).result.status == status


@contained
def test_the_same_error_in_other_words_is_no_proof(repo):
    reworded = "size):\n    if not size:\n        raise ZeroDivisionError('no size')"
    reply = edit("paging.py", "def pages(total, size):", f"def pages(total, {reworded}")
    assert result_of(repo, reply, goal="pages(3, 0) dies with a ZeroDivisionError").proof is None


OWN_TEST = "\n\ndef test_nothing_is_one_page():\n    assert pages(0, 5) == 1"


def with_test(reply, test):
    return reply + edit(
        "test_paging.py", "    assert pages(10, 5) == 2", f"    assert pages(10, 5) == 2\n{test}"
    )


@pytest.mark.parametrize(
    ("reply", "status"),
    [
        (with_test(WRONG, OWN_TEST), "failed"),
        (with_test(giving("max(-(-total // size), 1)"), OWN_TEST), "committed"),
    ],
)
def test_a_test_of_something_else_does_not_outweigh_the_reproduction_and_the_critics(repo, reply, status):
    def respond(request):
        if "Write one short new test" in prompt(request):
            return f"```python\n{NEW_TEST}\n```"
        is_worker = not side_role(request) and not is_review(request)
        return reply if is_worker else writer(verdict=json.dumps(reject("It rounds down.")))(request)

    with FakeOllama(respond, [LARGE]) as server:
        result = run_agent(repo, goal=REPORT, host=server.url, rounds=2, attempts=1).result
    assert result.status == status
    assert ("A test written from the report" in (result.reason or "")) == (status == "failed")


@contained
def test_a_test_of_something_else_leaves_the_doubt_about_the_reports_call(repo):
    result = result_of(repo, with_test(WRONG, OWN_TEST), goal="pages(11, 5) liefert 2, richtig wäre 3")
    assert result.status == "committed" and "but it should give 3" in result.warnings[-1]


def test_a_subscript_belongs_to_the_call(repo):
    goal = "footer(11)[0].strip() gives '2' but it should be '3'"
    assert result_of(repo, WRONG, RIGHT, goal=goal).proof == "example"


def test_a_rename_is_followed_in_the_documents_that_mean_it(repo):
    guide = "Count the pages with `pages(3, 2)`.\n\n.. autofunction:: paging.pages\n\n"
    guide += "See `pages`, and docs/pages.rst.\n"
    commit(repo, {"docs/guide.rst": guide, "CHANGELOG.md": "Added `pages()`.\n"})
    result = result_of(repo, goal="rename pages to page_count")
    assert result.files == ("docs/guide.rst", "paging.py", "test_paging.py")
    expected = guide.replace("pages(", "page_count(").replace("paging.pages", "paging.page_count")
    assert git(repo, "show", f"{result.commit}:docs/guide.rst") == expected.strip()
    fenced = result_of(repo, goal="rename pages to page_count", files=["paging.py", "test_paging.py"])
    assert fenced.files == ("paging.py", "test_paging.py")


def test_a_report_is_quoted_in_the_commit_and_pasted_lines_stay_whole(repo):
    pasted = (
        "12:00:01 WARNING: page 3 of /srv/www/shop/catalogue/spring/index.html is missing from the footer"
    )
    result = result_of(repo, RIGHT, goal=f"Hi! {REPORT}, thanks\n```\n{pasted}\n```")
    assert f"The request:\n\n> Hi! {REPORT}, thanks\n> ```\n> {pasted}\n" in git(
        repo, "log", "-1", "--format=%b", result.commit
    )
