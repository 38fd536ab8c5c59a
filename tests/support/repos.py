"""Real git repositories, and in-memory trees, for tests."""

import hashlib
import subprocess


def git(root, *args):
    done = subprocess.run(["git", *args], cwd=root, check=True, capture_output=True, text=True)
    return done.stdout.strip()


def as_bytes(content):
    return content if isinstance(content, bytes) else content.encode()


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(as_bytes(content))


def make_repo(root, files):
    root.mkdir(parents=True, exist_ok=True)
    git(root, "init", "-q")
    write(root, files)
    git(root, "add", "-A")
    git(root, "commit", "-qm", "Start", "--allow-empty")
    return root


class MemoryFiles:
    def __init__(self, files):
        self.files = {path: as_bytes(content) for path, content in files.items()}

    def blobs(self):
        return {path: hashlib.sha1(data).hexdigest() for path, data in self.files.items()}

    def read(self, path):
        return self.files.get(path)
