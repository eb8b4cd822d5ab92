"""The codec against upb, and the places where betterproto2 alone goes wrong."""

import copy
import dataclasses
import io
import math
import random
import struct
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal

import betterproto2
import pytest
from google.protobuf import json_format

import ooctx
from ooctx.schema.catalog import type_name

TEXTS = ["", "a", "O'Neil", "\0", "東京", "🙂\n", "x" * 200]
FLOATS = [0.0, -0.0, 0.1, 1e-40, 3.4e38, math.inf, -math.inf]
DOCUMENT = {"b": [1, 2.5, None, {"": True}], "a": "x"}


def random_scalar(rng, descriptor):
    kind = type_name(descriptor)
    match kind:
        case "string":
            return rng.choice(TEXTS)
        case "bytes":
            return rng.randbytes(rng.randrange(4))
        case "bool":
            return rng.random() < 0.5
        case "enum":
            return rng.choice([0, 1, 2, -1, 77])
        case "float" | "double":
            (number,) = struct.unpack("f", rng.randbytes(4))
            return rng.choice([*FLOATS, 1.0 if math.isnan(number) else number])
    bits = int(kind[-2:])
    low = 0 if kind.startswith(("u", "f")) else -(2 ** (bits - 1))
    return rng.choice([0, low, low + 2**bits - 1, low + rng.getrandbits(bits)])


def fill(rng, message, depth=0):
    """Sets random fields of an upb message, by upb's own interface alone."""
    message.SetInParent()
    match message.DESCRIPTOR.name:
        case "Timestamp":
            return message.FromNanoseconds(rng.randrange(-6 * 10**19, 25 * 10**19))
        case "Duration":
            return message.FromNanoseconds(
                rng.randrange(-(10**20), 10**20) // rng.choice([1, 10**11])
            )
        case "Date":
            message.year, message.month, message.day = rng.randint(1, 9999), 2, 28
            return None
        case "Struct" | "Value":
            return json_format.ParseDict(DOCUMENT, message)
        case "ListValue":
            return json_format.ParseDict([DOCUMENT, None], message)
    for field in message.DESCRIPTOR.fields:
        if rng.random() < (0.4 if depth < 4 else 1):
            continue
        held, nested = getattr(message, field.name), field.message_type
        for _ in range(rng.randrange(3) if field.is_repeated else 1):
            if nested and nested.GetOptions().map_entry:
                key, value = random_scalar(rng, nested.fields[0]), nested.fields[1]
                if value.message_type:
                    held[key].Clear()
                    fill(rng, held[key], depth + 1)
                else:
                    held[key] = random_scalar(rng, value)
            elif nested:
                fill(rng, held.add() if field.is_repeated else held, depth + 1)
            elif field.is_repeated:
                held.append(random_scalar(rng, field))
            else:
                setattr(message, field.name, random_scalar(rng, field))
    return None


def test_objects_and_plain_values_give_back_the_bytes_of_upb(every):
    codec = every.Everything._codec
    for seed in range(400):
        wire = codec.wire_class()
        fill(random.Random(seed), wire)
        data = wire.SerializeToString(deterministic=True)
        parsed = every.Everything.parse(data)
        assert bytes(parsed) == bytes(copy.deepcopy(parsed)) == data, seed
        assert codec.encode(codec.values(data)) == data, seed


def test_scalars_read_as_upb_reads_them(every):
    for seed in range(100):
        wire = every.Scalars._codec.wire_class()
        fill(random.Random(seed), wire)
        read = vars(every.Scalars.parse(wire.SerializeToString()))
        assert read.pop("money") * 100 == wire.money
        assert struct.pack("f", read.pop("a_float")) == struct.pack("f", wire.a_float)
        assert read == {name: getattr(wire, name) for name in read}


def test_well_known_types_are_python_values(every):
    given = {
        "time": datetime(2026, 3, 1, 0, 30, tzinfo=timezone(timedelta(hours=9))),
        "duration": timedelta(seconds=-1.5),
        "date": date(1955, 6, 1),
        "struct": DOCUMENT,
        "list": [1, "a"],
        "flag": False,
        "count": 0,
        "ratio": 0.1,
        "text": "",
        "data": b"",
    }
    known = every.Known.parse(bytes(every.Known(**given)))
    assert {name: getattr(known, name) for name in given} == given
    assert list(known.struct) == ["a", "b"]
    assert known.to_dict()["duration"] == "-1.500s"
    assert set(vars(every.Known.parse(b"")).values()) == {None}


def test_any_packs_and_unpacks(every):
    known = every.Known.parse(bytes(every.Known(any=every.Any.pack(every.Tree(size=3)))))
    assert known.any.unpack() == every.Tree(size=3)
    assert known.to_dict() == {"any": {"@type": "type.googleapis.com/all.v1.Tree", "size": 3}}
    with pytest.raises(ooctx.InvalidEntity, match="other.Thing"):
        every.Any("type.googleapis.com/other.Thing").unpack()


def test_the_classes_are_betterproto2_dataclasses(every):
    for cls in every.names().values():
        if not issubclass(cls, betterproto2.Enum):
            assert issubclass(cls, betterproto2.Message)
            assert [f.name for f in dataclasses.fields(cls)] == list(cls._betterproto.default_gen)
    choice = dataclasses.replace(every.Choices(number=0), maybe_text="")
    assert betterproto2.which_one_of(choice, "pick") == ("number", 0)
    assert (choice.is_set("maybe_text"), choice.is_set("maybe_number")) == (True, False)
    stream = io.BytesIO()
    choice.dump(stream, delimit=True)
    stream.seek(0)
    assert every.Choices().load(stream, betterproto2.SIZE_DELIMITED) == choice


def test_truncated_bytes_are_refused(every):
    with pytest.raises(ooctx.InvalidEntity, match="not a valid Scalars"):
        every.Scalars.parse(bytes(every.Scalars(a_string="hello world"))[:-6])


def test_a_wrong_wire_type_never_reaches_the_field(every):
    assert every.Names.parse(b"\x08\x05").id == ""


@pytest.mark.parametrize(
    ("message", "field", "value"),
    [
        ("Scalars", "an_int32", 2**32 + 5),
        ("Scalars", "an_int32", 1.5),
        ("Scalars", "an_int32", "5"),
        ("Scalars", "a_uint64", -1),
        ("Scalars", "a_float", 1e39),
        ("Scalars", "a_string", 5),
        ("Scalars", "a_string", "\ud800"),
        ("Scalars", "a_bool", "yes"),
        ("Scalars", "some_bytes", "text"),
        ("Scalars", "tier", "PLATINUM"),
        ("Scalars", "money", Decimal("1.005")),
        ("Scalars", "money", Decimal("NaN")),
        ("Scalars", "money", 10**17),
        ("Collections", "strings", "abc"),
        ("Collections", "strings", [None]),
        ("Collections", "texts", {1: "a"}),
        ("Collections", "trees", {1: "a"}),
        ("Known", "time", date(2026, 1, 1)),
        ("Known", "time", datetime(1, 1, 1, tzinfo=timezone(timedelta(hours=9)))),
        ("Known", "date", datetime(2026, 1, 1, tzinfo=UTC)),
        ("Known", "duration", 5),
        ("Known", "ratio", 1e39),
        ("Known", "struct", {"a": math.nan}),
        ("Known", "struct", {"a": 2**53 + 1}),
        ("Known", "struct", {"a": object()}),
        ("Known", "struct", []),
    ],
)
def test_a_wrong_value_is_refused_by_name(every, message, field, value):
    with pytest.raises(ooctx.InvalidEntity, match=f"{message}.{field}"):
        bytes(getattr(every, message)(**{field: value}))


def test_a_member_of_another_enum_is_refused(every):
    with pytest.raises(ooctx.InvalidEntity, match="takes Tier"):
        bytes(every.Scalars(tier=every.Awkward.None_X))


def test_every_fault_is_reported_at_once(every):
    with pytest.raises(ooctx.InvalidEntity) as caught:
        bytes(every.Scalars(an_int32="x", money="y", a_bool="z"))
    assert all(name in str(caught.value) for name in ("an_int32", "money", "a_bool"))


def test_a_naive_datetime_is_refused_by_name(every):
    with pytest.raises(ooctx.InvalidEntity, match="Known.time got a naive datetime"):
        bytes(every.Known(time=datetime.fromisoformat("2026-01-01T00:00")))


def test_sensitive_values_stay_out_of_errors_and_repr(load_text):
    schema = load_text("""message Card { int32 pin = 1; }
        message Safe { Card card = 1 [(ooctx.field).sensitive = true];
                       int32 code = 2 [(ooctx.field).sensitive = true]; }
        message Bank { repeated Safe safes = 1; }""")
    safe = schema.Safe(card=schema.Card(pin="s3cret"), code="s3cret")
    for faulty in (safe, schema.Bank(safes={"code": "s3cret"})):
        with pytest.raises(ooctx.InvalidEntity) as caught:
            bytes(faulty)
        assert "s3cret" not in str(caught.value) + repr(safe)


def nest(every, depth, size=1):
    tree = every.Tree(size=size)
    for _ in range(depth):
        tree = every.Tree(left=tree)
    return tree


def test_a_deep_fault_is_found_in_one_pass(every):
    with pytest.raises(ooctx.InvalidEntity, match="Tree.size takes int32"):
        bytes(nest(every, 60, size="x"))


def test_whatever_can_be_written_can_be_read(every):
    assert every.Tree.parse(bytes(nest(every, 99))) == nest(every, 99)
    loop = every.Tree()
    loop.left = loop
    for too_deep in (nest(every, 101), nest(every, 5000), loop):
        with pytest.raises(ooctx.LimitExceeded, match="100 deep"):
            bytes(too_deep)


def test_nanoseconds_survive(every):
    text = {"time": "2026-01-01T00:00:00.123456789Z", "duration": "-0.000000001s"}
    assert copy.deepcopy(every.Known.from_dict(text)).to_dict() == text


def test_unknown_fields_and_numbers_survive_a_deep_copy(every):
    future = b"\xf8\x07\x2a"
    data = b"\x12\x03" + future + future
    assert bytes(copy.deepcopy(every.Tree.parse(data))) == data
    assert every.Scalars.parse(bytes(every.Scalars(tier=77))).tier == 77
    named = bytes(every.Methods("a", "b", "c", "d")) + future
    assert bytes(every.Methods.parse(named)) == named


def test_a_misspelt_attribute_is_refused(every):
    with pytest.raises(AttributeError, match="Did you mean size"):
        every.Tree().sise = 1
    with pytest.raises(TypeError, match="Did you mean size"):
        every.Tree(sise=1)
    with pytest.raises(TypeError, match="two values for size"):
        every.Tree(1, size=2)
    with pytest.raises(AttributeError, match="Did you mean load_"):
        every.Names().load = "x"


def test_an_empty_message_is_true_and_an_entity_is_hashable(every):
    assert every.Tree()
    assert len({every.Names(id="a"), every.Names(id="a"), every.Names(id="b")}) == 2


def test_setting_a_oneof_member_clears_the_others(every):
    choice = every.Choices(text="a", maybe_number=1)
    choice.number = 0
    assert every.Choices.parse(bytes(choice)) == every.Choices(number=0, maybe_number=1)
    assert choice.text is None
    with pytest.raises(ooctx.InvalidEntity, match="number or text, not both"):
        every.Choices(number=1, text="a")


def test_awkward_field_names_work_in_json_and_in_a_store(every, open_store):
    attributes = ["from_", "class_", "self", "load_", "to_dict_", "ctx_", "on_create_"]
    attributes += ["camel_case", "http_code", "address_line_1", "codec", "_1", "str"]
    names = every.Names(id="n", **{name: name for name in attributes})
    assert every.Names.from_json(names.to_json()) == names
    assert names.to_dict()["HTTPCode"] == "http_code"
    store = open_store(every)
    store.save(names)
    assert [getattr(store.get("names:n"), name) for name in attributes] == attributes
    assert store.update("names:n", {"from": "a", "load_": "b"}).ctx.values["load"] == "b"


@pytest.mark.parametrize("text", ["{", "5", '{"sise": 1}', '{"size": "x"}'])
def test_bad_json_is_refused(every, text):
    with pytest.raises(ooctx.InvalidEntity):
        every.Tree.from_json(text)


def test_enums_have_short_names_and_aliases(every):
    tier = every.Tier
    assert tier.GOLD is tier.BEST is tier.TIER_GOLD is tier(1)
    assert (tier.GOLD.name, tier.GOLD.proto_name, tier._1, tier.OWED) == (
        "GOLD",
        "TIER_GOLD",
        2,
        -1,
    )
    assert [member.value for member in every.Awkward] == list(range(11))
    assert (every.Awkward.None_, every.Awkward.name_, every.Awkward.class_) == (0, 2, 9)
    assert every.Tree.Leaf.Tier.LOW == every.Tree.Leaf().own == 0
