"""A runner that only names its JUnit reports."""

import pytest

from ruchat.checks import formats
from ruchat.checks.runner import Runner

PASSING = '<testsuite name="Sums"><testcase name="adds()" time="0.5"/></testsuite>'
FAILING = """<testsuites><testsuite name="all"><testsuite name="Sums">
<testcase name="adds()"><failure message="expected 3, got -1">at calc.x:2</failure></testcase>
<testcase classname="Rest" name="later"><skipped/></testcase>
<testcase classname="Rest" name="off" status="disabled"/>
<testcase classname="Rest" name="zero" file="calc.x"/>
</testsuite></testsuite></testsuites>"""
WRITE = "mkdir -p out; cp result out/a.xml"


class Script(Runner):
    name = "script"
    markers = ("suite.sh",)
    command = "sh suite.sh"
    reports = ("out/*.xml",)


def files(result, script=WRITE, folder=""):
    own = {"suite.sh": script, "result": result, "calc.x": "one\ntwo\n"}
    return {".gitignore": "out\n"} | {folder + name: text for name, text in own.items()}


def test_cases_are_read(project):
    (result,) = project(files(FAILING, folder="a[1]/"), runners=[Script()]).baseline.results
    assert (result.name, result.passed) == ("script (a[1])", ("a[1]/calc.x::Rest::zero",))
    assert result.skipped == ("a[1]::Rest::later", "a[1]::Rest::off")
    (failure,) = result.failures
    assert (failure.id, failure.test_name) == ("a[1]::Sums::adds()", "adds")
    assert failure.detail == "a[1]/calc.x:2: two\nexpected 3, got -1"


@pytest.mark.parametrize("script", ["true", "ln -s ../good out/b.xml", "mkfifo out/b.xml"])
def test_only_a_file_that_the_command_wrote_is_read(project, script):
    setup = ["rm -rf out; mkdir out; cp good out/a.xml"]
    failing = '<testsuite name="Sums"><testcase name="adds()"><error/></testcase></testsuite>'
    suite = project(files(failing) | {"good": PASSING}, runners=[Script()], setup=setup)
    assert suite.judge({"result": PASSING}).evidence == "fixed"
    assert [each.summary for each in suite.judge({"suite.sh": script}).remaining] == [
        "the test no longer runs"
    ]


@pytest.mark.parametrize(
    ("report", "said"),
    [
        (PASSING[:-3], "unclosed token"),
        ('<!DOCTYPE testsuite [<!ENTITY a "b">]>' + PASSING, "EntitiesForbidden"),
        ('<?xml version="1.0" encoding="absent"?>' + PASSING, "unknown encoding"),
        (PASSING + " " * (1 << 20), "larger than 1 MB"),
    ],
    ids=["cut", "entity", "encoding", "large"],
)
def test_a_bad_report_fails_the_check(project, monkeypatch, report, said):
    monkeypatch.setattr(formats, "JUNIT_MB", 1)
    (failure,) = project(files(report), runners=[Script()]).baseline.failures
    assert "a.xml cannot be read" in failure.summary and said in failure.summary


def test_any_commands_report_is_read_without_a_runner(project):
    assert project(files(PASSING), commands=["sh suite.sh"]).baseline.results[0].passed == ("Sums::adds()",)
