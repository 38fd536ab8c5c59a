import hashlib
import io
import re
import zipfile
from typing import get_args

import pytest

from ruchat.bench.tasks import Kind, load_suite
from ruchat.bench.trees import bench_cache, trees_of
from ruchat.core.errors import UsageError


def test_the_built_in_suite_has_every_kind_and_each_split_every_language():
    assert {task.spec.kind for task in load_suite()} == set(get_args(Kind))
    for split, size in (("tune", 29), ("held-out", 20)):
        tasks = load_suite(split=split)
        assert len(tasks) == size
        assert {task.path.parent.name for task in tasks} == {split}
        assert {task.spec.language for task in tasks} == {"python", "javascript", "rust", "go"}
        assert sum(not task.spec.possible for task in tasks) == 1
        assert any(task.spec.library for task in tasks)


def test_built_in_solutions_apply_and_hidden_tests_stay_out_of_the_repository():
    for task in load_suite():
        if not task.spec.library:
            trees = trees_of(task)
            assert bool(trees.right_files) == task.spec.possible, task.name
            assert not trees.hidden.keys() & trees.given.keys(), task.name


def test_tasks_are_chosen_by_globs_and_split():
    names = [task.name for task in load_suite(globs=["rs-*", "py-rename"], split="tune")]
    assert names == ["py-rename", "rs-moved-value", "rs-remaining-stub", "rs-spent-on", "rs-weather-2"]


def test_a_glob_that_matches_nothing_suggests_a_task():
    with pytest.raises(UsageError, match="Did you mean 'py-rename'"):
        load_suite(globs=["py-renam"])


def test_a_task_overrides_the_files_of_its_project(suite, rewrite):
    (suite / "projects").mkdir()
    (suite / "projects/base.toml").write_text('[files]\n"calc.py" = "old"\n"README" = "shared"\n')
    rewrite("goal =", 'project = "projects/base.toml"\ngoal =')
    [task] = load_suite(suite)
    given = trees_of(task).given
    assert (given["README"], given["calc.py"]) == (b"shared", b"def add(a, b):\n    return a - b\n")


def test_a_cached_library_becomes_the_repository(suite, rewrite):
    wheel = io.BytesIO()
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("big/core.py", "x = 1\n")
        archive.writestr("big-1.0.dist-info/RECORD", "")
    digest = hashlib.sha256(wheel.getvalue()).hexdigest()
    (bench_cache() / f"{digest}.whl").write_bytes(wheel.getvalue())
    rewrite("[files]", f'[library]\nrequirement = "big==1.0"\nsha256 = "{digest}"\n[files]')
    assert set(trees_of(load_suite(suite)[0]).given) == {"big/core.py", "calc.py", "tests/test_calc.py"}


def test_a_file_saved_with_a_bom_and_crlf_is_the_same_task(suite):
    [clean] = load_suite(suite)
    clean.path.write_bytes(b"\xef\xbb\xbf" + clean.path.read_bytes().replace(b"\n", b"\r\n"))
    assert load_suite(suite)[0].digest == clean.digest


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('goal = "make', "goal = make", "not valid TOML"),
        ("test =", "tests =", "Did you mean 'test'"),
        ('"make the tests pass"', '" "', "goal:"),
        ('"failing-tests"', '"bug"', "'described-bug'"),
        ('"failing-tests"', '"impossible"', "an impossible task has no"),
        ('"tests/test_hidden.py"', "#", "needs [hidden] tests"),
        ('"tests/test_hidden.py"', '"../x.py"', "not a path inside"),
        ('"tests/test_hidden.py"', '".git/config"', "not a path inside"),
        ('"tests/test_hidden.py"', '"calc.py/x.py"', "both a file and a folder"),
        ("-q tests", "-q 'tests", "judge: No closing quotation"),
        ('path = "calc.py"', 'path = "cal.py"', "no file 'cal.py'"),
        ('good = "a + b"', 'good = "b"', "occurs 2 times"),
        ("[files]", '[library]\nrequirement = "big"\nsha256 = ""\n[files]', "library.requirement"),
    ],
)
def test_a_malformed_task_is_named_with_its_fault(suite, rewrite, old, new, message):
    rewrite(old, new)
    with pytest.raises(UsageError, match=rf"add\.toml.*{re.escape(message)}"):
        trees_of(load_suite(suite)[0])


def test_two_tasks_cannot_share_a_name(suite):
    (suite / "more").mkdir()
    (suite / "more/add.toml").write_text("")
    with pytest.raises(UsageError, match="same name"):
        load_suite(suite)


def test_a_missing_folder_is_no_suite(tmp_path):
    with pytest.raises(UsageError, match="not a folder with task files"):
        load_suite(tmp_path / "missing")
