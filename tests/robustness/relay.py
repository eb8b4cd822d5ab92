"""A proxy on loopback that counts round trips and breaks connections."""

import socket
import threading
from contextlib import suppress
from types import SimpleNamespace
from urllib.parse import urlsplit

from tests.databases import HOST


class Relay:
    """Reach the server at `url` through `self.url`. While `port` is None, callers are cut off."""

    def __init__(self, url):
        parts = urlsplit(url)
        self.port = parts.port
        self._listener = socket.create_server((HOST, 0))
        self.url = url.replace(f":{parts.port}", f":{self._listener.getsockname()[1]}")
        self.round_trips = self.connections = 0
        self.lose_answer_to = None  # bytes: the next request that holds them gets no answer
        self.cut_after_bytes = None
        self._open = set()
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def cut(self):
        for end in self._open.copy():
            _hang_up(end)

    def close(self):
        _hang_up(self._listener)
        self._listener.close()
        self.cut()

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._connect, args=[client], daemon=True).start()

    def _connect(self, client):
        with client, suppress(OSError):
            if not (port := self.port):
                return
            with socket.create_connection((HOST, port)) as server:
                self.connections += 1
                self._open.add(client)
                talk = SimpleNamespace(asked=False, doomed=False)
                answers = threading.Thread(
                    target=self._pass, args=(server, client, talk, False), daemon=True
                )
                answers.start()
                self._pass(client, server, talk, True)
                answers.join()
                self._open.discard(client)

    def _pass(self, source, sink, talk, asking):
        """A round trip starts whenever a client speaks for the first time since an answer."""
        with suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(2**16):
                if asking:
                    self.round_trips += not talk.asked
                    if (mark := self.lose_answer_to) is not None and mark in data:
                        self.lose_answer_to, talk.doomed = None, True
                elif talk.doomed:
                    break
                talk.asked = asking
                sink.sendall(data)
                if self.cut_after_bytes is not None:
                    self.cut_after_bytes -= len(data)
                    if self.cut_after_bytes < 0:
                        self.cut_after_bytes = None
                        self.cut()
        _hang_up(source)
        _hang_up(sink)


def _hang_up(end):
    with suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)
