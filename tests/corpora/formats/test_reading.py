import csv
import gzip
import io
import json
import os
from pathlib import Path

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hsrnn_dist.corpora.formats.finding import find_files
from hsrnn_dist.corpora.formats.reading import read_records
from hsrnn_dist.corpora.formats.records import MAX_TEXT_CHARS, BadRow, Request
from hsrnn_dist.errors import UserError
from hsrnn_dist.storage import Location

ROWS = [["007", '今天真的很开心，他说"你好"'], ["NA", " two\nlines; a, b "], ["1e5", "null"]]
RECORDS = [{"id": identifier, "text": text} for identifier, text in ROWS]
LINES = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in RECORDS)


def as_csv(rows=ROWS, header=("id", "text"), **dialect):
    out = io.StringIO()
    csv.writer(out, **dialect).writerows([header, *rows])
    return out.getvalue()


def as_xlsx(*sheets):
    book, out = openpyxl.Workbook(), io.BytesIO()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(out)
    return out.getvalue()


def as_parquet(records):
    out = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(records), out)
    return out.getvalue()


@pytest.fixture
def read(tmp_path):
    def run(name, content, **request):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        records = read_records(Location.of(tmp_path / name), Request(**request))
        return [
            row.reason if isinstance(row, BadRow) else {k: v for k, v in row.items() if k} for row in records
        ]

    return run


SAVED = {
    "plain.csv": as_csv(lineterminator="\n"),
    "bom.CSV": as_csv().encode("utf-8-sig"),
    "semicolons.csv": "sep=;\n" + as_csv(delimiter=";"),
    "utf16.tsv": as_csv(delimiter="\t").encode("utf-16"),
    "gb18030.csv": as_csv().encode("gb18030"),
    "header.csv": as_csv(header=(" ID", "Text ")),
    "titled.csv": "Export of posts,\n,\n\n" + as_csv([ROWS[0], [], ["", ""], *ROWS[1:]]) + "\n\n",
    "trailing.csv": as_csv([[*row, ""] for row in ROWS], ("id", "text", "")),
    "zipped.csv.gz": gzip.compress(as_csv().encode()),
    "lines.jsonl": ("\n" + LINES.replace("}\n", "}\r\n")).encode("utf-8-sig"),
    "spark.json": LINES,
    "array.json": json.dumps(RECORDS, indent=2).encode("utf-16"),
    "sheets.xlsx": as_xlsx(
        [["Notes"]], [["Title"], [], ["ID", "Text"], *ROWS[:2], []], [["id", "text"], ROWS[2]]
    ),
    "table.parquet": as_parquet(RECORDS),
    "table.parquet.gz": gzip.compress(as_parquet(RECORDS)),
}


@pytest.mark.parametrize("name", SAVED)
def test_files_as_people_save_them(read, name):
    assert read(name, SAVED[name]) == RECORDS


cells = st.text('ab,;\t|"\n\r 好\x85\u2028', min_size=1).filter(str.strip)


@given(st.lists(st.tuples(cells, cells), max_size=5), st.sampled_from(",;\t|"))
def test_any_text_survives_a_csv(read, rows, delimiter):
    records = read("any.csv", as_csv(rows, delimiter=delimiter), encoding="utf-8")
    assert [(record["id"], record["text"]) for record in records] == rows


def test_quoted_line_breaks_past_one_read_block(read):
    rows = [[str(number), f"first line\n{number},looks like a row\n" * 20] for number in range(5000)]
    assert [list(record.values()) for record in read("big.csv", as_csv(rows))] == rows


def test_a_damaged_row_costs_only_itself(read):
    lines = [
        b"id,text",
        b'1,"never closed',
        b"2,fine",
        b'3,"a, b"',
        b"4,too,many",
        b"5",
        b"6, ",
        b"7,\xff\x81",
        b"id,text",
    ]
    lines += [
        b'8,"' + b"long\n" * (MAX_TEXT_CHARS // 4) + b'"',
        "9,好的，今天天气很好".encode(),
        b'10,"cut off',
    ]
    found = [row if isinstance(row, str) else row["id"] for row in read("bad.csv", b"\n".join(lines))]
    assert found == [
        *("malformed row", "2", "3", "malformed row", "malformed row", "empty text"),
        *("invalid characters for the file's encoding", "repeated header"),
        *("text over 200,000 characters", "9", "malformed row"),
    ]


def test_quotes_in_an_unquoted_tsv_are_text(read):
    texts = ['"Stop" he said', '"open', "plain", 'closed"']
    content = "id\ttext\n" + "".join(f"{number}\t{text}\n" for number, text in enumerate(texts))
    assert [record["text"] for record in read("raw.tsv", content)] == texts


def test_one_column_keeps_its_commas(read):
    assert read("one.csv", 'text\na, b\n"c\nd"\n""\n') == [{"text": "a, b"}, {"text": "c\nd"}, "empty text"]


def test_json_rows(read):
    lines = [
        '{"id": 1.50, "text": "a"}',
        "{cut",
        '{"text": null}',
        "{}",
        '{"text": ["a"]}',
        '{"text": "\\ud83d"}',
        "7",
    ]
    assert read("a.jsonl", "\n".join(lines)) == [
        *({"id": "1.50", "text": "a"}, "malformed row", "null text", "null text", "text is not a string"),
        *("invalid characters for the file's encoding", "malformed row"),
    ]


def test_numeric_ids_gain_no_decimals(read):
    assert read("a.xlsx", as_xlsx([["id", "text"], [12, "a"]])) == [{"id": "12", "text": "a"}]
    assert read("a.parquet", as_parquet([{"id": 2**62 + 1, "text": "a"}]))[0]["id"] == str(2**62 + 1)


def test_text_files(read):
    assert read("a.txt", "one\r\n\r\ntwo\x85too\n") == [{"text": "one"}, {"text": "two\x85too"}]
    assert read("a.txt", "one\ntwo", whole_files=True) == [{"text": "one\ntwo"}]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "Title\nid,tweet\n1,hi", r"no column 'text' \(found: id, tweet\)"),
        ("a.csv", "id,type,body\n1,photo,\n2,text,hi", "found: id, type, body"),
        ("a.xlsx", as_xlsx([["id", "type"], [1, "text"], [2, "text"]]), "found: id, type"),
        ("a.csv", "text,Text\na,b", "more than one column"),
        ("a.jsonl", '{"body": "hi"}', r"no column 'text' \(found: body\)"),
        ("a.json", '[{"text": "a"}, {"te', "not a valid JSON array"),
        ("a.xlsx", as_xlsx([["id", "body"]]), "found: id, body"),
        ("a.xlsx", "not a workbook", "a.xlsx"),
        ("a.parquet", "not parquet", "a.parquet"),
        ("a.csv.gz", gzip.compress(as_csv().encode())[:-20], "Truncated"),
        ("a.docx", "", "unsupported file type"),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "",
)
def test_unreadable_files_are_named(read, name, content, cause):
    with pytest.raises(UserError, match=cause):
        read(name, content)


def test_finding_files(tmp_path):
    for name in (
        "a.csv",
        "b[1].csv",
        "x/c.jsonl.gz",
        "x/y/d.csv",
        "notes.md",
        "_SUCCESS",
        ".hidden/e.csv",
        "out/f.csv",
    ):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()

    def names(*patterns):
        found = find_files([f"{tmp_path}/{pattern}" for pattern in patterns], [Location.of(tmp_path / "out")])
        return [file.name for file, _ in found.files]

    assert names("", "a.csv", "x/../a.csv") == ["a.csv", "b[1].csv", "c.jsonl.gz", "d.csv"]
    assert names("*.csv") == ["a.csv", "b[1].csv"]
    assert names("x/**/*.csv", "b[1].csv") == ["b[1].csv", "d.csv"]
    assert names("*.parquet") == []
    assert [Path(name).name for name in find_files([str(tmp_path)]).passed_over] == ["e.csv", "notes.md"]
    (tmp_path / "x/latest.csv").symlink_to(tmp_path / "a.csv")
    (tmp_path / "x/stored.tsv").symlink_to(tmp_path / "notes.md")
    assert names("x/*.?sv", "a.csv") == names("x/latest.csv", "x/stored.tsv") == ["a.csv", "stored.tsv"]
    with pytest.raises(UserError, match="not found"):
        names("absent/*.csv")


def test_a_name_in_a_legacy_encoding_hides_no_other_file(tmp_path):
    for name in (b"a.csv", "新闻.csv".encode("gb18030")):
        (tmp_path / os.fsdecode(name)).touch()
    found = find_files([str(tmp_path)])
    assert [file.name for file, _ in found.files] == ["a.csv"]
    assert "not UTF-8" in found.unreadable[0]
