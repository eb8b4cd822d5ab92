"""Extensions and nanoseconds, which Python's own values have no room for, outlive every write."""

import copy

import pytest

import ooctx
from ooctx.entry import schema_from
from ooctx.schema.compiler import compile_files

PROTO = """
syntax = "proto2";
import "ooctx/options.proto";
import "google/protobuf/duration.proto";
import "google/protobuf/timestamp.proto";
message Part {
  required string name = 1;
  optional google.protobuf.Timestamp time = 2;
  extensions 100 to 199;
}
message Box {
  option (ooctx.entity) = {};
  optional string id = 1;
  optional string label = 2;
  optional Part lid = 3;
  repeated Part parts = 4;
  map<string, Part> spares = 5;
  optional google.protobuf.Timestamp time = 6;
  optional google.protobuf.Duration span = 7;
  extensions 100 to 199;
}
extend Part { optional int32 grams = 100; }
extend Box {
  repeated string tags = 100;
  optional Part handle = 101;
  optional string code = 102 [(ooctx.field).sensitive = true];
}
"""
TIME = "2026-01-01T00:00:00.123456789Z"
PART = {"name": "p", "time": TIME, "[grams]": 5}
PLAIN = {
    "id": "b",
    "lid": PART,
    "parts": [PART],
    "spares": {"s": PART},
    "time": TIME,
    "span": "1.000000001s",
    "[tags]": ["x", "y"],
    "[handle]": PART,
}
BOX = {**PLAIN, "[code]": "C-4471"}


@pytest.fixture
def load(tmp_path):
    def load_(text=PROTO):
        (tmp_path / "box.proto").write_text(text)
        return ooctx.load(tmp_path / "box.proto")

    return load_


@pytest.fixture
def store(load, open_store):
    store = open_store(load())
    store.save(store.schema.Box.from_dict(BOX))
    return store


def writer(store, *write):
    return store.as_role(ooctx.Role("r", read=["box"], write=list(write)))


def resave(store, fields):
    """Saves the box with other fields, as a program that edits its bytes would."""
    box = store.get("box:b")
    box._take_fields(bytes(type(box).from_dict(fields)))
    store.save(box)


@pytest.mark.parametrize("write", [None, ["box"], ["box.label", "box.lid.name"]])
def test_a_write_keeps_what_it_does_not_touch(store, write):
    caller = writer(store, *write) if write else store
    caller.update("box:b", {"lid.name": "q"})
    box = caller.get("box:b")
    box.label = "new"
    caller.save(copy.deepcopy(box))
    assert store.get("box:b").to_dict() == {**BOX, "label": "new", "lid": {**PART, "name": "q"}}


def test_saving_what_was_loaded_makes_no_version(store):
    for _ in range(3):  # later reads come from the cache
        assert store.save(store.get("box:b")).ctx.version == 1


def test_a_role_sees_and_edits_extensions_but_not_a_sensitive_one(store):
    role = writer(store, "box")
    assert role.get("box:b").to_dict() == PLAIN
    resave(role, {**PLAIN, "[tags]": ["z"]})
    assert store.get("box:b").to_dict() == {**BOX, "[tags]": ["z"]}
    assert len(store.history("box:b")) == 2
    with pytest.raises(ooctx.PermissionDenied, match="code"):
        resave(role, {**PLAIN, "[code]": "guess"})


@pytest.mark.parametrize(
    "edit",
    [{"[tags]": ["z"]}, {"parts": [{**PART, "[grams]": 6}]}, {"time": TIME.replace("9Z", "1Z")}],
)
def test_a_role_changes_neither_without_the_right(store, edit):
    with pytest.raises(ooctx.PermissionDenied):
        resave(writer(store, "box.label"), {**PLAIN, **edit})


def test_an_extension_evolves_as_a_field_does(store, load, open_store):
    with pytest.raises(ooctx.SchemaError, match="held optional int32"):
        open_store(load(PROTO.replace("int32 grams", "string grams")))


@pytest.mark.parametrize(
    ("text", "stored"),
    [
        ("2026-01-01T00:00:00.123456781Z", "2026-01-01T00:00:00.123456781Z"),
        ("2026-01-01T02:00:00.1234567+02:00", "2026-01-01T00:00:00.123456700Z"),
    ],
)
def test_update_keeps_the_nanoseconds_of_text(store, text, stored):
    assert store.update("box:b", {"time": text}).to_dict()["time"] == stored
    assert store.get("box:b").to_dict()["time"] == stored
    assert list(store.history("box:b")[-1].fields) == ["time"]


def test_a_time_that_was_read_keeps_its_nanoseconds_in_a_patch_and_in_history(store):
    box = store.get("box:b")
    store.update("box:b", {"time": None, "span": None})
    assert store.update("box:b", {"time": box.time, "span": box.span}).to_dict() == BOX
    assert store.history("box:b")[-1].fields["time"].new.nanos == 789


def test_a_copy_of_a_time_keeps_its_nanoseconds(load):
    box = load().Box.from_dict(BOX)
    box.time, box.span = copy.copy(box.time), copy.copy(box.span)
    assert box.to_dict() == BOX


def test_a_default_of_proto2_is_refused_and_a_store_that_has_one_opens(tmp_path):
    text = """syntax = "proto2"; import "ooctx/options.proto";
        message Size { optional int32 n = 1 [default = 5]; optional int32 m = 2 [default = 0]; }
        message Box {
          option (ooctx.entity) = {}; optional int32 id = 1; optional Size size = 2;
        }"""
    (file := tmp_path / "box.proto").write_text(text)
    with pytest.raises(ooctx.SchemaError, match=r"box.proto:2: Size.n has a default"):
        ooctx.load(file)
    ooctx.open(tmp_path / "box.db", schema_from(compile_files([file]))).close()
    with ooctx.open(tmp_path / "box.db") as store:
        store.save(store.schema.Box(id=1))
    file.write_text(text.replace(" [default = 5]", ""))
    with ooctx.open(tmp_path / "box.db", ooctx.load(file)) as store:
        assert store.get("box:1").size is None
