"""Sets the desk up: a key for each role, a server, and a process for each agent."""

import multiprocessing
import shutil
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

import ooctx
from ooctx.examples.trading_desk.agents import AGENTS
from ooctx.examples.trading_desk.seat import Seat

_HERE = Path(__file__).parent
_OOCTX = [sys.executable, "-m", "ooctx"]


@contextmanager
def open_desk(folder: Path) -> Iterator[Seat]:
    """Gives the head's seat. The agents and the server end with the block."""
    config, names = shutil.copyfile(_HERE / "roles.toml", folder / "server.toml"), ["head", *AGENTS]
    with ThreadPoolExecutor() as threads:
        keys = dict(zip(names, threads.map(partial(_new_key, config), names), strict=True))
    with _server(folder, config) as url, ExitStack() as running:
        print(f"The server is at {url}. Each agent has a process, a role and a key:\n")
        for name in AGENTS:
            agent = multiprocessing.get_context("spawn").Process(
                target=_work, args=(name, url, keys[name])
            )
            agent.start()
            running.callback(agent.join)
            running.callback(agent.terminate)
            print(f"{name:>11}  process {agent.pid}", flush=True)
        yield Seat("head", running.enter_context(ooctx.open(url, key=keys["head"])))


def _work(name: str, url: str, key: str) -> None:
    """The key alone decides who the agent is, and what it may do."""
    with suppress(KeyboardInterrupt), ooctx.open(url, key=key) as store:
        AGENTS[name](Seat(name, store))


def _new_key(config: Path, name: str) -> str:
    command = [*_OOCTX, "keys", "create", str(config), name, "--role", name]
    made = subprocess.run(command, capture_output=True, text=True)
    if made.returncode:
        raise ooctx.Unavailable(f"No key could be made for {name}. {made.stderr}")
    return made.stdout.strip()


@contextmanager
def _server(folder: Path, config: Path) -> Iterator[str]:
    command = [*_OOCTX, "serve", str(folder / "desk.db"), "--app", str(_HERE / "app.py")]
    command += ["--config", str(config), "--listen", "127.0.0.1:0", "--metrics", "off"]
    log = folder / "server.log"
    with (
        log.open("w") as errors,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors, text=True) as server,
    ):
        try:
            listening = server.stdout and server.stdout.readline()
            if not listening:
                raise ooctx.Unavailable(f"The server didn't start. {log.read_text()}")
            yield listening.split()[-1]
        finally:
            server.terminate()
