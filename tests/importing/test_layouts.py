"""Files whose header, footer, separator or gaps need an option, through infer and import."""

from datetime import UTC, date, datetime
from pathlib import Path

import pytest

import ooctx
from ooctx.cli.transfers import import_files
from ooctx.transfer.exporter import export
from ooctx.transfer.infer.inference import infer
from ooctx.transfer.load.rows import Rules
from tests.cli.conftest import Shell
from tests.importing.test_infer import links, values

SALES = [{"id": "A1", "item": "tea", "amount": 5}, {"id": "A2", "item": "jam", "amount": 7}]
PLAIN = "id,item,amount\nA1,tea,5\nA2,jam,7\n"


def warnings(text, **rules):
    Path("things.csv").write_text(text)
    return " ".join(infer([(None, "things.csv")], Rules(**rules)).warnings)


@pytest.mark.parametrize(
    "footer", ["Total,,12\nSource: till,,", "Total,,12\nThanks", "Source: till,,"]
)
def test_a_footer_is_refused_until_it_is_skipped(adopt, footer):
    with pytest.raises(ooctx.InvalidEntity, match="line 4: .*--footer skip"):
        adopt({"sales.csv": PLAIN + footer})
    assert values(adopt({"sales.csv": PLAIN + footer}, footer="skip"), "sale") == SALES


def test_a_row_that_is_called_total_may_be_data(adopt):
    assert len(adopt({"sales.csv": PLAIN + "Total,,12"}, footer="keep").find("sale")) == 3
    assert len(adopt({"sales.csv": PLAIN + "Total,,12\nA3,,1"}, footer="skip").find("sale")) == 4


@pytest.mark.parametrize("title", ["Sales report,March,2026", "Sales report,March,Oslo"])
def test_a_title_as_wide_as_the_header_is_refused_until_the_header_is_named(adopt, title):
    files = {"sales.csv": f"{title}\n{PLAIN}"}
    with pytest.raises(ooctx.InvalidEntity, match="line 2: .*give --header 2"):
        adopt(files)
    assert values(adopt(files, header=2), "sale") == SALES


def test_a_subtotal_among_the_rows_is_refused_until_it_is_skipped(adopt):
    files = {"sales.csv": PLAIN.replace("A2", "Subtotal,,5\nA2")}
    with pytest.raises(ooctx.InvalidEntity, match="line 3: .*subtotal.*--footer skip"):
        adopt(files)
    assert values(adopt(files, footer="skip"), "sale") == SALES


@pytest.mark.parametrize(
    ("customer", "order", "said"),
    [
        ("C1\u00a0", "C1", "customers.csv, line 2, column id: .* no-break space"),
        ("C1", " C1", "orders.csv, line 2, column customer_id: .* a space.* --trim"),
        ("C1\t", "C1", "customers.csv, line 2, column id: .* a space.* --trim"),
        ("C1", "\u200bC1", "orders.csv, line 2, column customer_id: .* zero width space"),
    ],
)
def test_a_key_or_a_link_with_an_invisible_character_is_refused(adopt, customer, order, said):
    orders = f"id,customer_id\n1,{order}\n2,C2\n"
    with pytest.raises(ooctx.InvalidEntity, match=said):
        adopt({"customers.csv": f"id\n{customer}\nC2\n", "orders.csv": orders})


def test_no_break_spaces_stay_in_text_and_in_a_marked_key(adopt, tmp_path):
    store = adopt({"things.csv": "id,note,day\n'a\u00a0b,c\u00a0d,25\u00a0Mar\u00a02026\n"})
    assert values(store, "thing") == [{"id": "a\xa0b", "note": "c\xa0d", "day": date(2026, 3, 25)}]
    export(store.engine.snapshot(), None, tmp_path / "out", "csv")
    assert import_files(store, [(None, tmp_path / "out/thing.csv")]).unchanged == {"thing": 1}


@pytest.mark.parametrize(
    "file",
    [
        {"things.csv": "id,city,paid\n a ,Oslo  ,true\n"},
        {"things.json": '[{"id": " a ", "city": "Oslo  ", "paid": true}]'},
    ],
)
def test_trim_drops_the_spaces_around_text(adopt, file):
    assert values(adopt(file, trim=True), "thing") == [{"id": "a", "city": "Oslo", "paid": True}]


def test_trim_comes_before_links_and_nulls_are_found_in_json(adopt):
    orders = '[{"id": "O1", "customer_id": " C1", "size": " n/a "}, {"id": "O2", "size": 2}]'
    files = {"customers.json": '[{"id": "C1 "}]', "orders.json": orders}
    store = adopt(files, trim=True, null=["n/a"])
    assert store.query("MATCH (o:Order)-->(c) RETURN c.id, o.size").rows == [["C1", None]]


@pytest.mark.parametrize("key", [" a", "a ", "' a", "'a ", " ", " =a", "\ta", "a\n", "\r"])
def test_an_export_marks_a_key_whose_spaces_are_meant(adopt, tmp_path, key):
    store = adopt({"things.csv": "id,size\nb,1\n"})
    store.save(store.schema.Thing(id=key))
    export(store.engine.snapshot(), None, tmp_path / "out", "csv")
    assert import_files(store, [(None, tmp_path / "out/thing.csv")]).unchanged == {"thing": 2}


def test_a_flag_that_pandas_wrote_as_a_float(adopt):
    store = adopt({"things.csv": "id,active,score\na,1.0,1.0\nb,,0.0\nc,0.0,0.0\n"})
    flags = [repr((each["active"], each["score"])) for each in values(store, "thing")]
    assert flags == ["(True, 1)", "(None, 0)", "(False, 0)"]


def test_a_file_with_no_header(adopt):
    text = "ann,Oslo,red\nbo,Lima,blue\ncy,Rome,green\n"
    assert "line 1: 'ann, Oslo, red'. If that is a row, give --no-header" in warnings(text)
    assert warnings(PLAIN) == ""
    people = values(adopt({"people.csv": text}, header=0), "person")
    assert [each["column_2"] for each in people] == ["Oslo", "Lima", "Rome"]


def test_files_that_are_only_named_alike_are_refused(adopt):
    files = {"order_item.csv": "id,qty\n1,2\n", "OrderItem.csv": "id,colour\n2,red\n"}
    with pytest.raises(ooctx.InvalidEntity, match=r"order_item\.csv and OrderItem\.csv"):
        adopt(files)


def test_nan_among_prices_may_mean_no_value(adopt):
    text = "id,price\na,5.25\nb,NaN\n"
    assert "give --null 'NaN'" in warnings(text)
    store = adopt({"things.csv": text}, null=["NaN"])
    assert [str(each["price"]) for each in values(store, "thing")] == ["5.25", "None"]


def test_null_makes_a_column_with_dashes_an_optional_number(adopt):
    text = "id,count\na,5\nb,-\nc,7\n"
    assert "give --null '-'" in warnings(text)
    store = adopt({"things.csv": text}, null=["-"])
    assert [each.count for each in store.find("thing")] == [5, None, 7]
    store.import_rows({"thing": [{"id": "a", "count": "?"}]}, null="?")
    assert store.get("thing:a").count is None


def test_separators_within_a_quoted_cell_dont_count(adopt):
    cell = "\n".join(["a|b|c"] * 4)
    assert values(adopt({"notes.csv": f'id,text\n1,"{cell}"\n'}), "note") == [
        {"id": 1, "text": cell}
    ]


def test_an_issue_trackers_export(adopt):
    text = (
        "Issue key,Labels,Labels,Created\n"
        "AB-1,red,blue,22/Sep/25 9:26 AM\nAB-2,,,01/Oct/25 12:05 PM\n"
    )
    first, second = adopt({"issues.csv": text}).find("issue")
    assert (first.labels, second.labels) == (["red", "blue"], [])
    assert first.created == datetime(2025, 9, 22, 9, 26, tzinfo=UTC)


@pytest.mark.parametrize(
    ("column", "linked"),
    [("total_orders", False), ("orders", False), ("sort_order", False), ("order", True)],
)
def test_a_count_is_no_link(adopt, column, linked):
    people = f"id,name,{column}\n1,Ann,2\n2,Bo,1\n3,Cy,3\n"
    assert bool(links(adopt({"people.csv": people, "orders.csv": "id\n1\n2\n3\n"}))) == linked


@pytest.mark.parametrize("odd", ["open.", "\uff4f\uff50\uff45\uff4e", " Open"])
def test_a_slip_in_one_cell_keeps_an_enum(adopt, odd):
    store = adopt({"tasks.csv": f"id,status\n1,{odd}\n2,open\n3,done\n4,done\n"})
    assert [task["status"] for task in values(store, "task")] == ["OPEN", "OPEN", "DONE", "DONE"]


def test_the_same_options_serve_infer_import_and_sync(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("sales.txt").write_text("A1^5\nA2^-\nTotal^5\n")
    sh, given = Shell(), "sales.txt --separator ^ --no-header --null - --footer skip"
    sh.text(f"infer {given} -o s.proto")
    sh.text("init s.db --schema s.proto")
    assert sh.json(f"import s.db {given}")["created"] == {"sale": 2}
    assert sh.json(f"sync s.db {given}")["unchanged"] == {"sale": 2}
    assert "one character" in sh.refusal("infer sales.txt --separator ab")
    assert "not both" in sh.refusal(f"infer {given} --header 1")
