"""The process that stands between ruchat and one command, and ends everything the command started.

It reads a job from standard input and writes the result to standard output. The input stays open as a
lifeline: when ruchat cancels or dies, it closes. This file is a program of its own, started for every
command, so it imports little and nothing from ruchat.
"""

import ctypes
import marshal
import os
import resource
import select
import signal
import struct
import sys
import time

LINUX = sys.platform == "linux"
WATCH_SECONDS = 0.2
TEARDOWN_SECONDS = 0.03  # bubblewrap's last process leaves by itself, and searching /proc is slow
CANNOT_START = 126

PR_SET_CHILD_SUBREAPER, PR_SET_NO_NEW_PRIVS = 36, 38
LANDLOCK_CREATE, LANDLOCK_ADD_RULE, LANDLOCK_RESTRICT = 444, 445, 446
WRITE_FILE, MAKE_AND_REMOVE, REFER, TRUNCATE = 0x2, 0x1FF0, 0x2000, 0x4000
SCOPE_SOCKETS_AND_SIGNALS = 0x3

libc = ctypes.CDLL(None, use_errno=True)


def call(function: str, *arguments: int | bytes) -> int:
    words = [ctypes.c_long(value) if isinstance(value, int) else value for value in arguments]
    result: int = getattr(libc, function)(*words)
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def allow_writes_only_to(paths: list[str]) -> None:
    """Landlock. Its TCP rules stay unused, as they would also block a test's own loopback server."""
    version = call("syscall", LANDLOCK_CREATE, 0, 0, 1)
    on_files = WRITE_FILE | (TRUNCATE if version >= 3 else 0)
    on_folders = on_files | MAKE_AND_REMOVE | (REFER if version >= 2 else 0)
    handled = struct.pack("=QQQ", on_folders, 0, SCOPE_SOCKETS_AND_SIGNALS if version >= 6 else 0)
    rules = call("syscall", LANDLOCK_CREATE, handled, len(handled), 0)
    for path in filter(os.path.exists, paths):
        access = on_folders if os.path.isdir(path) else on_files  # noqa: PTH112
        call("syscall", LANDLOCK_ADD_RULE, rules, 1, struct.pack("=Qi", access, os.open(path, os.O_PATH)), 0)
    call("prctl", PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    call("syscall", LANDLOCK_RESTRICT, rules, 0)


def proc(path: str) -> bytes:
    try:
        with open(f"/proc/{path}", "rb", buffering=0) as file:  # noqa: PTH123
            return file.readall()
    except OSError:  # the process has just ended
        return b""


def set_limits(seconds: float, memory: int, processes: int) -> None:
    limits = {resource.RLIMIT_CORE: 0, resource.RLIMIT_CPU: int(seconds * (os.cpu_count() or 1)) + 2}
    if LINUX:
        limits[resource.RLIMIT_DATA] = memory
    if load := proc("loadavg"):
        # This limit counts every thread of the user, so it only brakes a runaway until `excess` sees it.
        limits[resource.RLIMIT_NPROC] = int(load.split()[3].split(b"/")[1]) + 2 * processes + 256
    for kind, wanted in limits.items():
        hard = resource.getrlimit(kind)[1]
        value = min(wanted, sys.maxsize if hard == resource.RLIM_INFINITY else hard)
        resource.setrlimit(kind, (value, value))


def descendants() -> dict[int, int]:
    """The resident bytes of every process below this one, by its id."""
    children: dict[int, list[tuple[int, int]]] = {}
    for name in os.listdir("/proc") if LINUX else ():  # noqa: PTH208
        if name.isdigit() and (fields := proc(f"{name}/stat").rpartition(b")")[2].split()):
            children.setdefault(int(fields[1]), []).append((int(name), int(fields[21])))
    found, parents = {}, [os.getpid()]
    while parents:
        for pid, pages in children.pop(parents.pop(), ()):
            found[pid] = pages * resource.getpagesize()
            parents.append(pid)
    return found


def own_share(pid: int) -> int:
    """Resident bytes, with shared pages divided among their users. Exact, but slow to read."""
    fields = proc(f"{pid}/smaps_rollup").partition(b"\nPss:")[2].split()
    return int(fields[0]) * 1024 if fields else 0


def excess(memory: int, processes: int) -> str | None:
    """Resource limits bind each process alone, and root ignores the one on processes."""
    tree = descendants()
    if len(tree) > processes:
        return "processes"
    if sum(tree.values()) > memory and sum(map(own_share, tree)) > memory:
        return "memory"
    return None


class Command:
    def __init__(self, seconds: float, memory: int, processes: int, output_limit: int) -> None:
        self.seconds, self.memory, self.processes = seconds, memory, processes
        self.output_limit = output_limit
        self.output = bytearray()
        self.exit_code: int | None = None

    def start(self, argv: list[str], env: dict[str, str], cwd: str, writable: list[str] | None) -> None:
        self.pipe, sink = os.pipe()
        self.pid = os.fork()
        if self.pid:
            os.close(sink)
            return
        try:
            os.setsid()
            os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
            os.dup2(sink, 1)
            os.dup2(sink, 2)
            for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
                signal.signal(ignored_by_python, signal.SIG_DFL)
            os.chdir(cwd)
            if writable is not None:
                allow_writes_only_to(writable)
            set_limits(self.seconds, self.memory, self.processes)
            os.execve(argv[0], argv, env)
        except (OSError, ValueError) as error:
            os.write(2, f"ruchat: cannot start the command: {error}\n".encode(errors="replace"))
        finally:
            os._exit(CANNOT_START)

    def watch(self, wakeup: int) -> str | None:
        """Waits for the command. Returns the reason when it has to be ended instead."""
        deadline, next_look = time.monotonic() + self.seconds, time.monotonic() + WATCH_SECONDS
        sources = [0, wakeup, self.pipe]
        while self.reap() and self.exit_code is None:
            now = time.monotonic()
            if now >= deadline:
                return "time"
            if now >= next_look:
                next_look = now + WATCH_SECONDS
                if reason := excess(self.memory, self.processes):
                    return reason
            ready = select.select(sources, [], [], min(deadline, next_look) - now)[0]
            if 0 in ready or (wakeup in ready and set(os.read(wakeup, 4096)) != {signal.SIGCHLD}):
                return "cancelled"
            if self.pipe in ready and not self.read():
                sources.remove(self.pipe)
            if len(self.output) > self.output_limit:
                return "output"
        return None

    def read(self) -> bool:
        chunk = os.read(self.pipe, 1 << 16)
        self.output += chunk
        return bool(chunk)

    def reap(self) -> bool:
        """Collects the children that have ended, and says whether any remain."""
        try:
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] == self.pid:
                    code = os.waitstatus_to_exitcode(ended[1])
                    self.exit_code = code if code >= 0 else 128 - code
        except ChildProcessError:
            return False
        return True

    def end(self) -> None:
        kill(-self.pid)
        ended = time.monotonic()
        # A process stuck in the kernel, or another user's, will not die.
        while self.reap() and (waited := time.monotonic() - ended) < 10:
            for pid in descendants() if waited > TEARDOWN_SECONDS else ():
                kill(pid)
            time.sleep(0.001)
        while len(self.output) <= self.output_limit and select.select([self.pipe], [], [], 0)[0]:
            if not self.read():
                break


def kill(pid: int) -> None:
    try:
        os.kill(pid, signal.SIGKILL)
    except (ProcessLookupError, PermissionError):
        return


def main() -> None:
    limits, launch = marshal.load(sys.stdin.buffer)
    if LINUX:  # orphans become our children, so neither setsid nor a double fork hides a process
        call("prctl", PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    wakeup, alarm = os.pipe()
    os.set_blocking(alarm, False)
    signal.set_wakeup_fd(alarm, warn_on_full_buffer=False)
    for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        signal.signal(number, lambda *_: None)
    command = Command(**limits)
    command.start(**launch)
    try:
        reason = command.watch(wakeup)
    finally:
        command.end()
    if reason != "cancelled":
        exit_code = 128 + signal.SIGKILL if reason else command.exit_code
        sys.stdout.buffer.write(marshal.dumps((exit_code, bytes(command.output), reason)))
        sys.stdout.buffer.flush()
    os._exit(0)  # there is nothing to clean up
