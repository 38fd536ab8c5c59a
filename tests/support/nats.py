"""A real nats-server on loopback."""

import socket
import subprocess

from tests.support.agent import free_port, until
from tests.support.live import require_program


class NatsServer:
    def __init__(self, folder, *options):
        self.port = free_port()
        self.url = f"nats://127.0.0.1:{self.port}"
        place = ["-a", "127.0.0.1", "-p", str(self.port), "-sd", str(folder)]
        self._command = [require_program("nats-server"), "-js", *place, *map(str, options)]

    def __enter__(self):
        self._process = subprocess.Popen(self._command, stderr=subprocess.DEVNULL)
        until(self._listens)
        return self

    def __exit__(self, *exception):
        self._process.terminate()
        self._process.wait()

    def restart(self, meanwhile=lambda: None):
        self.__exit__()
        meanwhile()
        self.__enter__()

    def _listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0
