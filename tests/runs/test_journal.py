import sqlite3
from concurrent.futures import ThreadPoolExecutor

import pytest

from ruchat.core.errors import UsageError
from ruchat.core.events import GaveUp
from ruchat.core.result import Result
from ruchat.database import Database
from ruchat.runs.claims import Claim, is_claimed
from ruchat.runs.journal import Journal
from ruchat.runs.mailbox import BATCH, MAX_QUEUED, Mailbox


def add(database, run, *reasons):
    Journal(database).append(
        run, [GaveUp(reason=each) for each in reasons], Result(run=run, status="running")
    )


def test_events_come_back_in_order_after_reopening(tmp_path):
    with Database.open(tmp_path) as database:
        add(database, "aa1", "one", "two")
        add(database, "ab2", "other")
        add(database, "aa1", "three")
    with Database.open(tmp_path) as database:
        journal = Journal(database)
        assert [event.reason for event in journal.events("aa1").values()] == ["one", "two", "three"]
        assert [journal.resolve(name) for name in ("aa", "aa1", "last")] == ["aa1", "aa1", "ab2"]
        for name, said in (("a", "several"), ("%", "no run"), ("", "no run")):
            with pytest.raises(UsageError, match=said):
                journal.resolve(name)


def test_a_newer_or_damaged_database_is_refused(tmp_path):
    database = sqlite3.connect(tmp_path / "state.db")
    database.execute("PRAGMA user_version = 99")
    database.close()
    with pytest.raises(UsageError, match="newer"), Database.open(tmp_path):
        pass
    (tmp_path / "state.db").write_text("not a database" * 100)
    with pytest.raises(UsageError, match="damaged"), Database.open(tmp_path):
        pass


def test_only_one_holder_drives_a_run(tmp_path):
    with Claim(tmp_path, "aa1") as claim:
        assert is_claimed(tmp_path, "aa1") and not is_claimed(tmp_path, "ab2")
        with pytest.raises(UsageError, match=f"process {claim.holder.pid} "):
            Claim(tmp_path, "aa1")
    assert not is_claimed(tmp_path, "aa1")


def test_each_message_is_claimed_once_and_in_bounded_batches(tmp_path):
    def claim(name):
        with Database.open(tmp_path) as database:
            return [message.id for message in Mailbox(database, "aa1").claim(name)]

    with Database.open(tmp_path) as database:
        add(database, "aa1", "one")
        posted = [Mailbox(database, "aa1").post("tell", "hello").id for _ in range(MAX_QUEUED)]
        with pytest.raises(UsageError, match="unread"):
            Mailbox(database, "aa1").post("tell", "one too many")
    with ThreadPoolExecutor(6) as pool:
        batches = list(pool.map(claim, "abcdef"))

    assert sorted(id for batch in batches for id in batch) == posted and max(map(len, batches)) == BATCH
