import pytest

from ruchat.goal.intent import readings_of

FILES = {
    "grades.py": "def mean(scores): ...\ndef report(scores): ...\ndef retry(job): ...\n"
    "def fmt_mark(n): ...\n",
    "test_grades.py": "from grades import mean\ndef test_mean(): mean([1])\n",
}
TRACEBACK = 'Traceback (most recent call last):\n  File "/x/grades.py", line 1, in mean\nKeyError: 1'


@pytest.mark.parametrize(
    ("goal", "label"),
    [
        ("grades.py is missing score_range(scores)", "add score_range"),
        ("Es fehlt noch `best_mark(scores, n)` in grades.py", "add best_mark"),
        ("report needs a pass_mark argument", "add the parameter pass_mark to report"),
        ("Añade un parámetro max_len a report", "add the parameter max_len to report"),
        ("can report take a second argument for the title?", "change the parameters of report"),
        (
            "fmt_mark is too wide. report has the 9 baked in: give it a width argument",
            "change the parameters of report",
        ),
        ("For report, add a parameter to fmt_mark", "change the parameters of fmt_mark"),
        ("please rename mean to average everywhere, cheers", "rename mean to average"),
        ("fmt_mark -> format_mark, all callers, no alias", "rename fmt_mark to format_mark"),
        ("fmt_mark is a confusing name, format_mark would be better", "rename fmt_mark to format_mark"),
        ("report has the width baked in, make it a parameter", "change the parameters of report"),
        ("we could use a best_mark() helper", "add best_mark"),
        ("rename mean to average and sort the scores first", "restructure code, and keep its behaviour"),
        ("rename mean to average, but keep an alias", "restructure code, and keep its behaviour"),
        ("The retry loop should take longer", "change or extend what the code does"),
        ("retry should take a while longer", "change or extend what the code does"),
        ("mean crashes when the scores argument is empty", "fix a bug"),
        ("mean should use fsum(scores)", "change or extend what the code does"),
        ("Fix the variable names in mean", "restructure code, and keep its behaviour"),
        ("Make mean faster", "restructure code, and keep its behaviour"),
        ("mean crashes if it gets a round_to argument", "fix a bug"),
        (TRACEBACK, "fix a bug"),
        ("Document mean", "change only comments or documentation"),
        ("wont compile", "make the failing checks pass"),
        ("Was ist mit mean los?", "something else"),
    ],
)
def test_facts_and_phrases_give_the_likeliest_reading(index_of, goal, label):
    assert readings_of(index_of(FILES), goal, (), has_failures=False).likeliest.label == label


def test_the_readings_on_offer_hold_only_names_that_the_facts_allow(index_of):
    found = readings_of(index_of(FILES), "Benenne fmt_mark in note_text um", (), has_failures=False)
    labels = [each.label for each in found.options]
    assert {"rename fmt_mark to note_text", "add note_text", "remove fmt_mark", "fix a bug"} < set(labels)
    assert not any("note_text to fmt_mark" in each and "rename" in each for each in labels)
    assert "make the failing checks pass" not in labels


def test_a_name_in_pasted_code_is_no_request(index_of):
    goal = "It dies here:\n```\nmy_helper(scores)\n```"
    assert not readings_of(index_of(FILES), goal, (), has_failures=False).has_new_names
