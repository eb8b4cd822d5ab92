"""The vectors of passages, in a USearch index that a file can keep. Needs the extra."""

import logging
import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy
from usearch.index import Index

Embed = Callable[[Sequence[str]], Any]

_BATCH = 32
_EXACT_UP_TO = 50_000
_UNSAVED = 100  # new vectors that are worth writing the file again for
_PROBE, _PROBE_KEY = "ooctx", 0

log = logging.getLogger("ooctx")


class Vectors:
    """Keyed by a hash of the text, so that a saved vector is never stale. For one thread."""

    def __init__(self, embed: Embed, file: Path | None) -> None:
        self._embed, self._file = embed, file
        self._unsaved = 0
        # The vector of one fixed word tells whether a file came from the same model.
        (probe,) = self._vectors([_PROBE])
        self._index = self._restore(probe) or Index(ndim=len(probe), metric="cos", dtype="f16")
        self.add({_PROBE_KEY: _PROBE})

    def add(self, passages: Mapping[int, str]) -> None:
        # By length, so that a batch is padded little.
        new = sorted((k for k in passages if k not in self._index), key=lambda k: len(passages[k]))
        for start in range(0, len(new), _BATCH):
            keys = new[start : start + _BATCH]
            vectors = self._vectors([passages[key] for key in keys])
            self._index.add(numpy.array(keys, numpy.uint64), vectors)
        self._unsaved += len(new)

    def remove(self, keys: Collection[int]) -> None:
        if doomed := [key for key in keys if key != _PROBE_KEY]:
            self._index.remove(numpy.array(doomed, numpy.uint64))

    def keep_only(self, keys: Collection[int]) -> None:
        self.remove([key for key in numpy.asarray(self._index.keys).tolist() if key not in keys])

    def nearest(self, text: str, least: float) -> Iterator[int]:
        """The keys of the passages that are at least that similar, nearest first."""
        (vector,) = self._vectors([text])
        count, seen, size = 256, set(), len(self._index)
        while True:
            matches = self._index.search(vector, min(count, size), exact=size <= _EXACT_UP_TO)
            for distance, key in sorted(
                zip(matches.distances.tolist(), matches.keys.tolist(), strict=True)
            ):
                if 1 - distance < least:
                    return
                if key not in seen:
                    seen.add(key)
                    yield key
            if count >= size:
                return
            count *= 8

    def save(self, *, now: bool) -> None:
        if self._file and self._unsaved >= (1 if now else _UNSAVED):
            try:
                with tempfile.TemporaryDirectory(dir=self._file.parent) as folder:
                    self._index.save(Path(folder, "vectors"))
                    Path(folder, "vectors").replace(self._file)
            except (OSError, RuntimeError) as error:
                log.warning("The vectors can't be kept in %s: %s", self._file, error)
            self._unsaved = 0

    def _restore(self, probe: Any) -> Index | None:
        if not (self._file and self._file.exists()):
            return None
        try:
            index = Index.restore(self._file)
        except (ValueError, RuntimeError):
            index = None
        if index is None:
            log.warning("%s holds no vectors, so it is neither read nor replaced.", self._file)
            self._file = None
            return None
        saved: Any = index.get(_PROBE_KEY) if index.ndim == len(probe) else None
        return index if saved is not None and numpy.allclose(saved, probe, atol=0.01) else None

    def _vectors(self, texts: Sequence[str]) -> Any:
        vectors = numpy.asarray(self._embed(texts), numpy.float32)
        return vectors / numpy.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-9)
