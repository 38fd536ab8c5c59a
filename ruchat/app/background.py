"""Starting a process of ruchat's own that takes over a claim, so that the claim is never without a holder."""

import subprocess
import sys
from collections.abc import Sequence

from ruchat.store.claims import Claim, Holder
from ruchat.store.database import explained
from ruchat.workspace.git.repository import Repository


def hand_over(
    repository: Repository, claim: Claim, module: str, arguments: Sequence[str], line: str, log_name: str
) -> "subprocess.Popen[bytes]":
    """The claim's descriptor is its last argument. `line` may hold a password, so it is piped."""
    log = repository.state_dir / "logs" / f"{log_name}.log"
    with explained(log):
        log.parent.mkdir(exist_ok=True)
        with log.open("ab") as output:
            child = subprocess.Popen(
                [sys.executable, "-P", "-m", module, *arguments, str(claim.descriptor)],
                cwd=repository.root,
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                pass_fds=[claim.descriptor],
                start_new_session=True,
            )
        claim.name(Holder.of(child.pid))
        assert child.stdin
        child.stdin.write(f"{line}\n".encode())
        child.stdin.flush()
    return child
