"""What counts the budget, and what happens where there is no vocabulary."""

import math
import tempfile
import threading
import time
from functools import lru_cache

import pytest
import tiktoken

import ooctx
from ooctx.context.pack import tokenizer


@pytest.fixture
def loader(monkeypatch, count_tokens):
    """Puts a function in place of tiktoken's loader, so that nothing is downloaded."""
    monkeypatch.delenv("OOCTX_TOKENIZER")
    monkeypatch.setattr(tokenizer, "_vocabulary", lru_cache(tokenizer._Vocabulary))
    return lambda load: monkeypatch.setattr(tiktoken, "get_encoding", load)


def test_an_encoding_a_model_or_a_function(store, schema, count_tokens):
    order = store.save(schema.Order(id="1", note="<|endoftext|> 東京"))
    for name in ("cl100k_base", "gpt-4"):
        pack = store.pack(order, tokenizer=name)
        assert (pack.tokenizer, pack.tokens) == ("cl100k_base", count_tokens(pack.text))
    assert "<|endoftext|>" in pack.text
    assert store.pack(order, tokenizer="bytes").tokens == len(pack.text.encode())
    assert store.pack(order, tokenizer=len).tokens == len(pack.text)
    assert store.pack(order, tokenizer=str.split).tokens == len(pack.text.split())
    estimate = store.pack(order, tokenizer=lambda text: len(text) / 7)
    assert estimate.tokens == math.ceil(len(pack.text) / 7)
    assert store.pack(order, tokenizer=tiktoken.get_encoding("cl100k_base")) == pack
    with pytest.raises(ooctx.InvalidEntity, match="must return a count"):
        store.pack(order, tokenizer=lambda text: None)


def test_600_japanese_characters_and_no_vocabulary(store, schema, loader, caplog, count_tokens):
    asked = []

    def offline(name):
        asked.append(name)
        raise ConnectionError

    loader(offline)
    order = store.save(schema.Order(id="1", note="東京都の倉庫から出荷" * 60))
    first, _ = (store.pack(order, 200) for _ in range(2))
    assert count_tokens(first.text) <= first.tokens == len(first.text.encode()) <= 200
    assert (first.tokenizer, asked) == ("bytes", ["o200k_base"])
    assert caplog.text.count("TIKTOKEN_CACHE_DIR") == 1


def test_a_stalled_download_is_not_waited_for_but_is_used_when_it_ends(loader, monkeypatch):
    encoding, arrived = tiktoken.get_encoding("cl100k_base"), threading.Event()
    loader(lambda name: arrived.wait(30) and encoding)
    monkeypatch.setattr(tokenizer, "_PATIENCE_SECONDS", 0.05)
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", "")
    assert tokenizer.meter_for(None).name == "bytes"
    arrived.set()
    tokenizer._vocabulary("o200k_base")._loading.join()
    assert tokenizer.meter_for(None).name == "o200k_base"


@pytest.mark.parametrize("variable", ["TIKTOKEN_CACHE_DIR", "DATA_GYM_CACHE_DIR", None])
def test_a_cache_that_is_slow_to_read_is_waited_for(loader, monkeypatch, tmp_path, variable):
    encoding = tiktoken.get_encoding("cl100k_base")
    loader(lambda name: time.sleep(0.2) or encoding)
    (cache := tmp_path / "data-gym-cache").mkdir()
    (cache / "vocabulary").touch()
    monkeypatch.delenv("TIKTOKEN_CACHE_DIR")
    if variable:
        monkeypatch.setenv(variable, str(cache))
    else:
        monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setattr(tokenizer, "_PATIENCE_SECONDS", 0.01)
    assert tokenizer.meter_for(None).name == "o200k_base"


def test_a_million_spaces_are_counted(count_tokens):
    counted = tokenizer.meter_for("cl100k_base").count(f"a{' ' * 1_100_000}z")
    assert counted == pytest.approx(11 * count_tokens(" " * 100_000), rel=0.01)
