import json
import threading
import urllib.request
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

import ooctx

QUOTES = """
message Quote {
  option (ooctx.entity) = {};
  string id = 1;
  int64 price = 2 [(ooctx.field).index = true];
  string desk = 3;
  bytes chart = 4 [(ooctx.field).blob = true];
}
message Memo {
  option (ooctx.entity) = {};
  string id = 1;
  string topic = 2 [(ooctx.field).unique = true];
}
"""


class Exchange(ThreadingHTTPServer):
    """The outside service. It answers once `open` is set."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.quotes = {"A": {"price": 1, "desk": "east"}, "B": {"price": 2, "desk": "west"}}
        self.calls, self.down = [], False
        self.asked, self.open = threading.Event(), threading.Event()
        self.open.set()

    def ask(self, symbol):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"http://127.0.0.1:{self.server_port}/{symbol}", timeout=20) as response:
            return json.load(response)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        exchange, symbol = self.server, self.path[1:]
        exchange.calls.append(symbol)
        exchange.asked.set()
        exchange.open.wait(20)
        self.send_response(503 if exchange.down else 200)
        self.end_headers()
        self.wfile.write(json.dumps(exchange.quotes.get(symbol)).encode())

    def log_message(self, *arguments):
        pass


class Clock:
    now = datetime(2030, 1, 1, tzinfo=UTC)

    def __call__(self):
        return self.now

    def advance(self, **span):
        self.now += timedelta(**span)


@pytest.fixture
def exchange():
    with Exchange() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def hook():
    """What `on_drift` will answer, and what it has been told."""

    class Hook:
        choice = None

        def __init__(self):
            self.heard = []

        def __call__(self, entity, drift):
            self.heard.append((entity, drift))
            if isinstance(self.choice, Exception):
                raise self.choice
            return self.choice

    return Hook()


@pytest.fixture
def schema(load_text, exchange, hook):
    schema = load_text(QUOTES)

    @schema.extend
    class Quote(schema.Quote):
        @ooctx.bridge(fresh="5m", rate="3/s")
        @classmethod
        def fetch(cls, id):
            found = exchange.ask(id)
            return found and {**found, "chart": found.get("chart", "").encode()}

        def on_drift(self, drift):
            return hook(self, drift)

    @schema.extend
    class Memo(schema.Memo):
        def on_drift(self, drift):
            return hook(self, drift)

    return schema


@pytest.fixture
def store(open_store, schema, clock, tmp_path):
    return open_store(schema, clock=clock, blobs=tmp_path / "blobs")
