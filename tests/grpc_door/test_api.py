"""The service as a client in another language meets it, with gRPC's default limits."""

import json
from contextlib import contextmanager

import grpc
import pytest
from google.rpc.error_details_pb2 import ErrorInfo
from grpc_status import rpc_status

import ooctx
from ooctx.client.messages import METHODS, SERVICE, shape
from ooctx.v1.reading_pb2 import QueryResponse
from ooctx_servers.grpc import Server
from tests.grpc_door.conftest import Bare

LARGE = "x" * 900_000


@contextmanager
def failing(code):
    """Gives the ErrorInfo, once the block has failed with that code."""
    info = ErrorInfo()
    with pytest.raises(grpc.RpcError) as caught:
        yield info
    assert caught.value.code().name == code, caught.value.details()
    if status := rpc_status.from_call(caught.value):
        status.details[0].Unpack(info)


def as_json(**fields):
    return {"json": json.dumps(fields)}


@pytest.fixture
def shippers(local):
    local.import_rows({"shipper": [{"id": n, "name": "Speedy"} for n in range(1, 8)]})


@pytest.mark.parametrize(
    ("verb", "field", "request_"),
    [
        ("find", "entities", {"type": "shipper"}),
        ("batch_get", "entities", {"tokens": [f"shipper:{n}" for n in range(1, 8)]}),
        ("query", "rows", {"text": "MATCH (s:Shipper) RETURN s"}),
        ("history", "commits", {"token": "customer:C-0"}),
        ("search", "hits", {"text": "ann"}),
        ("resolve", "hits", {"name": "ann"}),
    ],
)
def test_pages_stay_at_the_first_ones_revision(bare, local, shippers, verb, field, request_):
    local.import_rows({"customer": [{"id": f"C-{n}", "name": "Ann"} for n in range(7)]})
    for n in range(6):
        local.update("customer:C-0", {"city": str(n)})
    call = getattr(bare, verb)
    whole, first = call(**request_), call(**request_, page_size=3)
    for token in ("shipper:5", "customer:C-0", "customer:C-5"):
        local.delete(token)
    second = call(**request_, page_size=2, page_token=first.next_page_token)
    last = call(**request_, page_token=second.next_page_token)
    pages = [list(getattr(page, field)) for page in (first, second, last)]
    assert list(map(len, pages)) == [3, 2, 2]
    assert [item for page in pages for item in page] == list(getattr(whole, field))
    assert (last.header.revision, last.next_page_token) == (whole.header.revision, "")


def test_a_page_token_knows_its_call_and_its_store(bare, shippers, schema, closing):
    token = bare.find(type="shipper", page_size=1).next_page_token
    other = closing(Server(closing(ooctx.open(":memory:", schema)), "127.0.0.1:0"))
    elsewhere = Bare(closing(grpc.insecure_channel(other.address)))
    for client, request in (
        (bare, {"type": "order", "page_token": token}),
        (bare, {"type": "shipper", "page_token": "B" + token[1:]}),
        (bare, {"type": "shipper", "page_token": "é"}),
        (bare, {"type": "shipper", "page_size": -1}),
        (elsewhere, {"type": "shipper", "page_token": token}),
    ):
        with failing("INVALID_ARGUMENT"):
            client.find(**request)


def test_large_entities_are_paged_by_bytes(bare, local):
    local.import_rows({"shipper": [{"id": n, "name": LARGE} for n in range(1, 11)]})
    pages = bare.pages("find", type="shipper")
    assert [len(page.entities) for page in pages] == [4, 4, 2]


def test_one_row_past_the_limit_overflows_to_a_stream(bare, local, remote):
    local.import_rows({"shipper": [{"id": n, "name": LARGE} for n in range(1, 7)]})
    text = "MATCH (s:Shipper) RETURN collect(s)"
    overflow = bare.query(text=text).header.overflow
    data = b"".join(part.fragment for part in bare.read_overflow(overflow=overflow))
    (row,) = QueryResponse.FromString(data).rows
    assert (
        len(row.list_value.values[0].list_value.values) == len(remote.query(text).rows[0][0]) == 6
    )
    with failing("NOT_FOUND"):
        list(bare.read_overflow(overflow=overflow))


def test_json_goes_in_and_comes_out_the_same(load_text, closing):
    schema = load_text("""
        import "google/protobuf/timestamp.proto"; import "google/protobuf/duration.proto";
        enum Tier { TIER_UNSPECIFIED = 0; TIER_GOLD = 1; }
        message Part { repeated bytes blobs = 1; }
        message Thing {
          option (ooctx.entity) = {};
          string id = 1; Tier tier = 2; int64 price = 3 [(ooctx.field).decimal = 2];
          google.protobuf.Timestamp at = 4; google.protobuf.Duration lasts = 5;
          map<int32, Part> parts = 6; double ratio = 7; optional uint64 large = 8;
        }""")
    server = closing(Server(closing(ooctx.open(":memory:", schema)), "127.0.0.1:0"))
    bare = Bare(closing(grpc.insecure_channel(server.address))).sending(format="json")
    thing = {"id": "é", "tier": "GOLD", "price": "19.90", "at": "2026-03-01T09:00:00Z"}
    thing |= {"lasts": "90s", "parts": {"-1": {"blobs": ["AP8="]}}, "ratio": "NaN", "large": 2**63}
    saved = bare.save(entity={"type": "thing", **as_json(**thing)}).entity
    assert json.loads(saved.json) == thing
    assert bare.save(entity=saved).entity.version == 1
    (row,) = bare.query(text="MATCH (t {id: $id}) RETURN t", params=as_json(id="é")).rows
    assert json.loads(row.json) == [
        {"token": "thing:é", "version": 1, "revision": 2, "fields": thing}
    ]
    updated = bare.update(token="thing:é", fields=as_json(large=None, ratio="Infinity")).entity
    assert json.loads(updated.json) == thing | {"large": None, "ratio": "Infinity"}


def test_a_read_mask(bare, local, schema):
    local.save(schema.Order(id="O-1", note="gift", address={"city": "Oslo", "zip": "0150"}))
    mask = {"paths": ["note", "address.zip"]}
    data = bare.get(token="order:O-1", read_mask=mask).entity.data.value
    assert schema.Order.parse(data) == schema.Order(note="gift", address={"zip": "0150"})
    (found,) = bare.sending(format="json").find(type="order", read_mask=mask).entities
    assert json.loads(found.json) == {"note": "gift", "address": {"zip": "0150"}}
    for path in ("nope", "items.quantity"):
        with failing("INVALID_ARGUMENT"):
            bare.get(token="order:O-1", read_mask={"paths": [path]})


@pytest.mark.parametrize(
    ("paths", "after"),
    [([], ("new", "Oslo")), (["city"], ("old", "")), (["*"], ("new", ""))],
)
def test_an_update_mask(bare, local, schema, paths, after):
    local.save(schema.Customer(id="C-1", name="old", city="Oslo"))
    bare.update(token="customer:C-1", entity=as_json(name="new"), update_mask={"paths": paths})
    customer = local.get("customer:C-1")
    assert (customer.name, customer.city) == after


def test_a_batch_is_one_commit_or_none(bare, local):
    writes = [
        {"save": {"entity": {"type": "order", **as_json(id="O-1")}}},
        {"transition": {"token": "order:O-1", "name": "pay"}},
    ]
    before = local.revision
    with failing("NOT_FOUND") as info:
        bare.batch_write(writes=[*writes, {"delete": {"token": "order:O-2"}}])
    assert info.metadata["write"] == "2"
    assert len(bare.batch_write(writes=writes, options={"dry_run": True}).changes) == 1
    assert local.revision == before
    first, again = (bare.batch_write(writes=writes, options={"request_id": "b"}) for _ in range(2))
    assert first == again
    assert first.results[1].entity_value.revision == local.revision == before + 1


def test_a_handoff_and_a_checkpoint(bare, shippers):
    assert bare.checkpoint(name="start").entity.token == "ctx.checkpoint:start"
    token = bare.handoff(tokens=["shipper:1"], note="Yours", ttl={"seconds": 60}).token
    pack = bare.pack(tokens=[token], tokenizer="bytes")
    assert "Yours" in pack.text
    assert "shipper:1" in pack.included


def test_an_error_has_a_reason_and_its_facts(bare, local, schema):
    local.save(schema.Order(id="O-1"))
    with failing("FAILED_PRECONDITION") as info:
        bare.transition(token="order:O-1", name="ship")
    assert (info.domain, info.reason) == ("ooctx", "INVALID_TRANSITION")
    assert info.metadata["token"] == "order:O-1"
    assert json.loads(info.metadata["allowed"]) == ["pay", "cancel"]


def test_a_huge_error_is_cut_to_fit_the_trailers(schema, closing):
    @schema.extend
    class Shipper(schema.Shipper):
        def on_create(self):
            raise ooctx.Refused("不" * 100_000, code="NO", dump="x" * 100_000)

    server = closing(Server(closing(ooctx.open(":memory:", schema)), "127.0.0.1:0"))
    strict = [("grpc.absolute_max_metadata_size", 8192)]
    bare = Bare(closing(grpc.insecure_channel(server.address, strict)))
    with failing("FAILED_PRECONDITION") as info:
        bare.save(entity={"type": "shipper", "json": "{}"})
    assert dict(info.metadata) == {"code": "NO"}


@pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)
def test_bytes_that_are_no_request(bare, method):
    stub = getattr(bare.channel, shape(method))(f"/{SERVICE.full_name}/{method.name}")
    with failing("INVALID_ARGUMENT"):
        list(stub(iter([b"\xff"]) if method.streams_in else b"\xff"))


ORDER = "type.googleapis.com/shop.Order"


@pytest.mark.parametrize(
    ("code", "verb", "request_"),
    [
        ("INVALID_ARGUMENT", "save", {}),
        ("INVALID_ARGUMENT", "save", {"entity": {"type": "order", "json": "{"}}),
        ("INVALID_ARGUMENT", "save", {"entity": {"type": "order", "json": "[]"}}),
        ("INVALID_ARGUMENT", "save", {"entity": {"type": "order", **as_json(id="\ud800")}}),
        ("INVALID_ARGUMENT", "save", {"entity": {"data": {"type_url": ORDER, "value": b"\xff"}}}),
        ("NOT_FOUND", "save", {"entity": {"data": {"type_url": "/shop.Address"}}}),
        ("NOT_FOUND", "get", {}),
        ("NOT_FOUND", "get_head", {"at": {"revision": -1}}),
        ("INVALID_ARGUMENT", "get_head", {"at": {"time": {"seconds": 2**60}}}),
        ("INVALID_ARGUMENT", "query", {"text": "RETURN 1", "limits": {"rows": float("nan")}}),
        ("INVALID_ARGUMENT", "query", {"text": "RETURN $x", "params": as_json(x="\ud800")}),
        ("INVALID_ARGUMENT", "find", {"type": "order", "where": {"entries": [{}]}}),
        ("INVALID_ARGUMENT", "batch_write", {"writes": [{}]}),
        ("INVALID_ARGUMENT", "rollback", {}),
        ("INVALID_ARGUMENT", "import", {"steps": [{"table": {"type": "order"}}]}),
        (
            "INVALID_ARGUMENT",
            "import",
            {"steps": [{"table": {"type": "order"}, "rows": [{"data": b"\xff"}], "finish": {}}]},
        ),
        ("RESOURCE_EXHAUSTED", "query", {"params": {"json": "[" * 100_000}}),
        ("RESOURCE_EXHAUSTED", "get", {"token": "x" * 33 * 2**20}),
    ],
)
def test_a_faulty_request_gets_its_status(bare, local, code, verb, request_):
    with failing(code):
        getattr(bare, verb)(**request_)
    assert bare.get_head().header.revision == local.revision == 1


def test_a_transaction_goes_on_after_a_failed_step(bare, local):
    save = {"save": {"entity": {"type": "shipper", "json": "{}"}}}
    responses = bare.transact(
        [{"begin": {}}, {"get": {"token": "shipper:1"}}, {}, save, {"commit": {}}]
    )
    assert [r.failure.reason for r in responses] == ["", "NOT_FOUND", "INVALID_ENTITY", "", ""]
    assert len(list(bare.transact([{"begin": {}}, save]))) == 2
    assert len(local.find("shipper")) == 1
