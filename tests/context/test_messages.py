import threading

import pytest

import ooctx


def texts(messages):
    return [message.text for message in messages]


def test_an_inbox_redelivers_in_order_until_acknowledged(open_store, schema):
    store = open_store(schema, actor="analyst")
    store.send("risk", "0", kind="ask", tokens="order:1", correlation_id="c")
    with store.transaction() as tx:
        for text in "12345":
            tx.send("risk", text)
    store.send("other", "x")
    for _ in range(2):
        store.send("risk", "6", request_id="once")
    (first,) = store.inbox("risk", limit=1)
    assert (first.sender, first.tokens, first.correlation_id) == ("analyst", ["order:1"], "c")
    assert texts(store.inbox("risk")) == list("0123456")
    store.acknowledge(first)
    store.acknowledge(first.ctx.token)
    assert texts(open_store().inbox("risk")) == list("123456")
    assert texts(store.find("ctx.message", {"correlation_id": "c"})) == ["0"]


def test_an_inbox_can_wait(store):
    assert store.inbox("risk", wait=0.01) == []
    sending = threading.Timer(0.05, store.send, ["risk", "hello"])
    sending.start()
    assert texts(store.inbox("risk", wait=30)) == ["hello"]
    sending.join()


def test_a_wait_that_is_no_number_is_refused(store):
    with pytest.raises(ooctx.InvalidEntity, match="seconds"):
        store.inbox("risk", wait="1s")
