"""Counts tokens: by a tiktoken encoding, by UTF-8 bytes, or by the caller's own function."""

import logging
import math
import os
import tempfile
import threading
import time
from collections.abc import Callable, Sized
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import tiktoken

from ooctx.errors import InvalidEntity, quote, suggest

Tokenizer = str | tiktoken.Encoding | Callable[[str], float | Sized]

_DEFAULT = "o200k_base"
_MOST_AT_ONCE = 900_000  # characters; tiktoken panics on a run of a million spaces
_PATIENCE_SECONDS = 5.0
_PATIENCE_WITH_A_CACHE = 30.0  # then it is likelier a busy machine than a stalled download

logger = logging.getLogger("ooctx")
_starting = threading.Lock()


class Meter(NamedTuple):
    name: str
    count: Callable[[str], int]


# No byte-level encoding makes more tokens than there are bytes, so this can't overshoot.
_BYTES = Meter("bytes", lambda text: len(text.encode()))


def meter_for(tokenizer: Tokenizer | None) -> Meter:
    if isinstance(tokenizer, tiktoken.Encoding):
        return _meter_of(tokenizer.name, tokenizer)
    if callable(tokenizer):
        return Meter("custom", lambda text: _length(tokenizer(text)))
    name = (os.environ.get("OOCTX_TOKENIZER") or _DEFAULT) if tokenizer is None else tokenizer
    if not isinstance(name, str):
        raise InvalidEntity(f"`tokenizer` takes a name or a function, not {quote(name)}.")
    if name == _BYTES.name:
        return _BYTES
    with suppress(KeyError):
        name = tiktoken.encoding_name_for_model(name)
    with _starting:
        vocabulary = _vocabulary(name)
    return vocabulary.meter()


def _meter_of(name: str, encoding: tiktoken.Encoding) -> Meter:
    def count(text: str) -> int:
        if len(text) <= _MOST_AT_ONCE:
            return len(encoding.encode_ordinary(text))
        return sum(count(text[n : n + _MOST_AT_ONCE]) for n in range(0, len(text), _MOST_AT_ONCE))

    return Meter(name, count)


def _has_cache() -> bool:
    """It looks where tiktoken does. An empty variable turns the cache off."""
    usual = os.environ.get("DATA_GYM_CACHE_DIR", Path(tempfile.gettempdir(), "data-gym-cache"))
    cache = os.environ.get("TIKTOKEN_CACHE_DIR", usual)
    return bool(cache) and any(Path(cache).glob("*"))


def _length(answer: object) -> int:
    if isinstance(answer, int | float) and 0 <= answer < math.inf:
        return math.ceil(answer)
    if isinstance(answer, Sized):
        return len(answer)
    raise InvalidEntity(f"A tokenizer must return a count or the tokens, not {quote(answer)}.")


class _Vocabulary:
    """Loads in a thread, because tiktoken's download has no time-out."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._meter: Meter | None = None
        self._choices: list[str] | None = None
        patience = _PATIENCE_WITH_A_CACHE if _has_cache() else _PATIENCE_SECONDS
        self._trouble = f"it didn't load in {patience:g} seconds"
        self._unsaid = threading.Lock()
        self._deadline = time.monotonic() + patience
        self._loading = threading.Thread(target=self._load, name="ooctx-vocabulary", daemon=True)
        self._loading.start()

    def meter(self) -> Meter:
        self._loading.join(max(0.0, self._deadline - time.monotonic()))
        if self._meter:
            return self._meter
        if self._choices is not None and self._name not in self._choices:
            raise InvalidEntity(
                f"tiktoken knows no encoding or model {quote(self._name)}. "
                f"{suggest(self._name, [*self._choices, _BYTES.name])}"
            )
        if self._unsaid.acquire(blocking=False):
            logger.warning(
                "Packs count UTF-8 bytes, so they hold less than they could: there is no %s "
                "vocabulary (%s). Set TIKTOKEN_CACHE_DIR to a copy of tiktoken's cache from a "
                "machine that is online, or set OOCTX_TOKENIZER=bytes to accept this.",
                self._name,
                self._trouble,
            )
        return _BYTES

    def _load(self) -> None:
        try:
            # Even the list of names waits on a lock that a stalled download holds.
            self._choices = tiktoken.list_encoding_names()
            if self._name in self._choices:
                self._meter = _meter_of(self._name, tiktoken.get_encoding(self._name))
        except (OSError, ValueError) as error:
            self._trouble = f"loading it raised {type(error).__name__}"


_vocabulary = lru_cache(maxsize=64)(_Vocabulary)
