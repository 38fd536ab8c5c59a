import asyncio
import fcntl
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from ruchat.core.repository import HookRejection
from tests.support.checkouts import ODD_NAMES, branches, commit, install_hook, lines, run, run_async, state_of
from tests.support.repos import git, write

FIX = {"a.py": lines(l2="fixed")}


def edits(root, revision):
    diff = git(root, "diff", "-U0", f"{revision}^", revision).splitlines()
    return [line for line in diff if line[0] in "+-" and line[:3] not in ("+++", "---")]


def test_the_commit_sits_on_head_with_the_agents_change_alone(root, cache):
    write(root, {"a.py": lines(l15="mine"), "notes.txt": "mine"})
    before = state_of(root)
    delivery = run(root, cache, {"a.py": lines(l2="fixed", l15="mine")})
    assert (delivery.branch, delivery.files) == ("ruchat/fix", ("a.py",))
    assert git(root, "rev-parse", "ruchat/fix", "ruchat/fix^").split() == [delivery.commit, before[2]]
    assert edits(root, delivery.commit) == ["-line 2", "+fixed"]
    assert "mine" in git(root, "show", f"{delivery.tree}:a.py")
    assert "verified together" in delivery.warnings[0]
    assert state_of(root) == before


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"a.py": lines(l2="fixed")}, ["-mine", "+fixed"]),
        ({"a.py": lines(l15="fixed")}, ["-mine", "+line 2", "-line 15", "+fixed"]),
        ({"new.py": "fixed\n"}, ["-new", "+fixed"]),
        ({"new.py": None}, ["-new"]),
    ],
)
def test_work_that_the_change_needs_becomes_a_labelled_parent(root, cache, change, expected):
    write(root, {"a.py": lines(l2="mine"), "new.py": "new\n", ".env": "SECRET=1"})
    delivery = run(root, cache, change)
    assert edits(root, delivery.commit) == expected
    assert git(root, "log", "--format=%s", delivery.commit).splitlines()[1].startswith("Uncommitted work")
    assert ".env" not in git(root, "ls-tree", delivery.commit)
    assert "parent commit" in delivery.warnings[0]


@pytest.mark.parametrize("kind", ["unborn", "detached", "linked", "shallow", "subfolder", "sha256"])
def test_every_kind_of_checkout_gets_its_branch(root, cache, tmp_path, kind):
    commit(root, {"c.py": "c\n"})
    start = tmp_path / "other"
    if kind in ("unborn", "sha256"):
        write(start, {"a.py": lines()})
        git(start, "init", "-q", f"--object-format={'sha256' if kind == 'sha256' else 'sha1'}")
    elif kind == "linked":
        git(root, "worktree", "add", "-q", str(start))
    elif kind == "shallow":
        git(root, "clone", "-q", "--depth=1", root.as_uri(), str(start))
    else:
        git(root, "checkout", "-q", "--detach" if kind == "detached" else "main")
        start = root / "src"
    status = git(start, "status")
    assert edits(start, run(start, cache, FIX).branch) == ["-line 2", "+fixed"]
    assert git(start, "status") == status


def test_odd_names_are_delivered(root, cache):
    assert set(run(root, cache, dict.fromkeys(ODD_NAMES, "x\n")).files) == set(ODD_NAMES)


def test_branch_names_never_collide(root, cache):
    git(root, "branch", "ruchat/fix/older")
    with ThreadPoolExecutor(4) as pool:
        done = list(pool.map(lambda n: run(root, cache, {"a.py": str(n)}, run_id=f"r{n}"), range(4)))
    assert {delivery.branch for delivery in done} == {f"ruchat/fix-{n}" for n in (2, 3, 4, 5)}
    assert [git(root, "show", f"{delivery.branch}:a.py") for delivery in done] == ["0", "1", "2", "3"]


def test_any_slug_works_even_beside_a_branch_named_ruchat(root, cache):
    git(root, "branch", "ruchat")
    assert run(root, cache, FIX, slug="../Réparer ça.lock").branch == "ruchat-reparer-ca-lock"


def test_a_run_delivers_once(root, cache):
    assert run(root, cache, FIX) == run(root, cache, FIX)
    assert branches(root) == ["main", "ruchat/fix"]
    assert len(git(root, "log", "--all", "--oneline").splitlines()) == 2


def test_hooks_run_once_on_the_final_commit_only(root, cache, tmp_path):
    write(root, {"a.py": lines(l2="mine"), ".git/info/exclude": "hooks/\n"})
    git(root, "config", "core.hooksPath", "hooks")
    for name in ("pre-commit", "post-commit", "post-checkout", "post-merge"):
        install_hook(
            root, f"echo {name} $(git diff --cached --name-only -- '*.py') >>{tmp_path}/ran", name, "hooks"
        )
    install_hook(root, 'printf "\\nTicket: 7\\n" >>"$1"', "commit-msg", "hooks")
    delivery = run(root, cache, FIX)
    assert (tmp_path / "ran").read_text() == "pre-commit a.py\npost-commit\n"
    assert git(root, "log", "-1", "--format=%B", delivery.commit) == "Fix it\n\nTicket: 7"


def test_a_failing_hook_is_feedback_and_leaves_no_branch(root, cache):
    install_hook(root, 'echo "$PWD/a.py: too long" >&2; exit 1')
    assert run(root, cache, FIX) == HookRejection(output="a.py: too long")
    assert branches(root) == ["main"]


@pytest.mark.parametrize("ending", ["git add a.py", "exit 0", "exit 1"])
def test_a_hook_that_rewrites_is_honoured(root, cache, ending):
    write(root, {"a.py": lines(l15="mine")})
    install_hook(root, f"grep -q fixed a.py || exit 0; sed s/fixed/FIXED/ a.py >t; mv t a.py; {ending}")
    delivery = run(root, cache, {"a.py": lines(l2="fixed", l15="mine")})
    assert edits(root, delivery.commit) == ["-line 2", "+FIXED"]
    assert git(root, "show", f"{delivery.tree}:a.py") == lines(l2="FIXED", l15="mine").strip()
    assert "rewrote a.py" in delivery.warnings[-1]


def test_a_rewrite_that_meets_uncommitted_work_goes_on_top_of_it(root, cache):
    write(root, {"a.py": lines(l15="mine")})
    install_hook(root, "tr a-z A-Z <a.py >t; mv t a.py; git add a.py")
    delivery = run(root, cache, {"a.py": lines(l2="fixed", l15="mine")})
    assert git(root, "rev-parse", f"{delivery.commit}^{{tree}}") == delivery.tree
    assert "+MINE" in edits(root, delivery.commit)


@pytest.mark.skipif(not shutil.which("ssh-keygen"), reason="ssh-keygen is not installed")
def test_the_commit_is_signed_or_not_made(root, cache, tmp_path):
    for key, value in {
        "commit.gpgSign": "true",
        "gpg.format": "ssh",
        "user.signingKey": tmp_path / "k",
    }.items():
        git(root, "config", key, str(value))
    assert isinstance(run(root, cache, FIX), HookRejection)
    assert branches(root) == ["main"]
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / "k"], check=True)
    assert "SSH SIGNATURE" in git(root, "cat-file", "commit", run(root, cache, FIX).commit)


def test_an_identity_for_this_folder_alone_is_used(root, cache, private_user):
    write(private_user, {"work": "[user]\nemail = work@example.com\n"})
    git(root, "config", "--global", f"includeIf.gitdir:{root}/.git.path", str(private_user / "work"))
    assert git(root, "log", "-1", "--format=%ae", run(root, cache, FIX).commit) == "work@example.com"


def test_cancelling_ends_the_hook_and_leaves_no_branch(root, cache, tmp_path):
    # The hook's child ignores SIGTERM, and holds a lock for as long as it lives.
    holder = (
        f"import fcntl, time; f = open('{tmp_path}/lock', 'w'); fcntl.flock(f, fcntl.LOCK_EX); "
        f"open('{tmp_path}/started', 'w'); time.sleep(30); open('{tmp_path}/survived', 'w')"
    )
    install_hook(root, f"trap '' TERM; python3 -c \"{holder}\" & wait")

    async def cancel():
        task = asyncio.create_task(run_async(root, cache, FIX))
        while not (tmp_path / "started").exists() and not task.done():
            await asyncio.sleep(0.01)
        task.cancel()
        await task

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(cancel())
    with (tmp_path / "lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
    assert not (tmp_path / "survived").exists()
    assert branches(root) == ["main"]
    install_hook(root, "true")
    assert run(root, cache, FIX).branch == "ruchat/fix"
