import operator
import re
import sqlite3

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ruchat.core.errors import UsageError
from ruchat.retrieval.where import FIELDS, parse_where

ROWS = [
    {"file": file, "start": start, "is_test": is_test}
    for file in ("cli/a.py", "it's.py", "%", "")
    for start in (1, 5, 20)
    for is_test in (False, True)
]
COMPARISONS = {"=": operator.eq, "!=": operator.ne, "<": operator.lt, ">=": operator.ge}


def chosen(text):
    condition, database = parse_where(text), sqlite3.connect(":memory:")
    database.execute(f"CREATE TABLE rows ({', '.join(map(repr, FIELDS))})")
    database.executemany("INSERT INTO rows (file, start, is_test) VALUES (:file, :start, :is_test)", ROWS)
    found = database.execute(f"SELECT rowid - 1 FROM rows WHERE {condition.sql}", condition.values)
    return {number for (number,) in found}


def holding(test):
    return {number for number, row in enumerate(ROWS) if test(row)}


def quoted(text):
    return "'" + text.replace("'", "''") + "'"


texts = st.sampled_from(["cli", "cli/a.py", "it's.py", "%", "_", "CLI", "' OR 1=1 --", "{}"])
leaves = st.one_of(
    st.builds(
        lambda sign, n: (f"start {sign} {n}", holding(lambda row: COMPARISONS[sign](row["start"], n))),
        st.sampled_from(list(COMPARISONS)),
        st.integers(-1, 21),
    ),
    texts.map(lambda text: (f"file CONTAINS {quoted(text)}", holding(lambda row: text in row["file"]))),
    st.lists(texts, min_size=1, max_size=3).map(
        lambda some: (f"file in [{', '.join(map(quoted, some))}]", holding(lambda row: row["file"] in some))
    ),
    st.just(("is_test = true", holding(lambda row: row["is_test"]))),
)
conditions = st.recursive(
    leaves,
    lambda inner: st.one_of(
        inner.map(lambda a: (f"NOT {a[0]}", holding(bool) - a[1])),
        st.builds(
            lambda a, b, c: (f"({a[0]} OR {b[0]} AND {c[0]})", a[1] | b[1] & c[1]), inner, inner, inner
        ),
    ),
    max_leaves=8,
)


@given(conditions)
def test_a_filter_means_what_it_says(condition):
    assert chosen(condition[0]) == condition[1]


@given(conditions, st.data())
def test_a_mangled_filter_works_or_points_at_a_column(condition, data):
    at = data.draw(st.integers(0, len(condition[0])))
    text = condition[0][:at] + data.draw(st.text(max_size=3)) + condition[0][at + 1 :]
    try:
        assert chosen(text) <= holding(bool)
    except UsageError as error:
        assert 1 <= int(re.search(r"column (\d+)", error.cause)[1]) <= len(text) + 1


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("langauge = 'python'", "column 1: .*did you mean language"),
        ("kind = function", "column 8: expected a text in quotes"),
        ("kind = 'a' AND", "column 15: expected a field"),
        ("kind = 'a", "column 8: this quote is never closed"),
        ("(start > 3", "column 11: expected '\\)'"),
        ("(" * 500, "nested deeper"),
        ("x" * 3000, "limit"),
    ],
)
def test_a_mistake_is_named(text, said):
    with pytest.raises(UsageError, match=said):
        parse_where(text)
