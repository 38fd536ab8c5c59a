"""A run reads its messages between stages."""

import os

from ruchat.core.events import Told
from ruchat.engine.halts import HaltError
from ruchat.engine.recorder import Recorder
from ruchat.store.claims import Holder
from ruchat.store.mailbox import Mailbox


def read_mail(recorder: Recorder) -> None:
    """Of a pause and a stop, the stop wins."""
    mailbox = Mailbox(recorder.journal.database, recorder.context.spec.id)
    kinds = set()
    while batch := mailbox.claim(str(Holder.of(os.getpid()))):
        with mailbox.database.transaction():  # so that no message is lost, or acted on twice
            for letter in batch:
                mailbox.settle(letter.id)
                kinds.add(letter.kind)
            if told := [Told(text=letter.text) for letter in batch if letter.kind == "tell"]:
                recorder.record(*told)
    if "stop" in kinds:
        raise HaltError("stopped", "It was asked to stop.")
    if "pause" in kinds:
        raise HaltError("paused", "It was asked to pause.")
