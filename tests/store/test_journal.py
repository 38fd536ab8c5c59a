import sqlite3

import pytest

from ruchat.core.errors import UsageError
from ruchat.core.events import GaveUp
from ruchat.core.result import Result
from ruchat.store.claims import claim, is_claimed
from ruchat.store.journal import Journal


def add(journal, run, *reasons):
    journal.append(run, [GaveUp(reason=reason) for reason in reasons], Result(run=run, status="running"))


def test_events_come_back_in_order_after_reopening(tmp_path):
    with Journal.open(tmp_path) as journal:
        add(journal, "aa1", "one", "two")
        add(journal, "ab2", "other")
        add(journal, "aa1", "three")
    with Journal.open(tmp_path) as journal:
        assert [event.reason for event in journal.events("aa1")] == ["one", "two", "three"]
        assert [journal.resolve(name) for name in ("aa", "aa1", "last")] == ["aa1", "aa1", "ab2"]
        for name, said in (("a", "several"), ("%", "no run"), ("", "no run")):
            with pytest.raises(UsageError, match=said):
                journal.resolve(name)


def test_a_newer_or_damaged_database_is_refused(tmp_path):
    database = sqlite3.connect(tmp_path / "state.db")
    database.execute("PRAGMA user_version = 99")
    database.close()
    with pytest.raises(UsageError, match="newer"), Journal.open(tmp_path):
        pass
    (tmp_path / "state.db").write_text("not a database" * 100)
    with pytest.raises(UsageError, match="damaged"), Journal.open(tmp_path):
        pass


def test_only_one_holder_drives_a_run(tmp_path):
    with claim(tmp_path, "aa1"):
        assert is_claimed(tmp_path, "aa1") and not is_claimed(tmp_path, "ab2")
    assert not is_claimed(tmp_path, "aa1")
