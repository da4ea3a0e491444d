import gzip
import io
import pickle
import string
import zipfile

import pytest

from inkstar import limits
from inkstar.data.records import DataSettings
from inkstar.data.scale import Scale
from inkstar.errors import InvalidInputError, TooLargeError
from inkstar.files.diagnostics import MESSAGE_TEMPLATES, Diagnostic
from inkstar.files.report import ImportReport
from inkstar.files.writers.rejects import write_rejected_row
from tests.support.files import build_json_lines_text, build_xlsx, build_zip, get_read_error, read_content

VALID_CSV = 'user_id,item_id,rating,text\nu,m,5,"很好，\n真的很好"\n'
VALID_JSON = '{"user_id": "u", "item_id": "m"}'
SETTINGS = {"type": "settings", "version": 1, "rating_scale": "0-10", "criteria_scale": "1-5"}
REJECTED_FILES = {
    "row 3 .line 4., column 'item_id'.*rounded.*as text": VALID_CSV + "u,6.90123E+12,5,好\n",
    "row 2, column 'item'.*rounded": build_xlsx([["user", "item"], ["u", 1234567890123456789]]),
    "row 2, column 'item'.*#N/A is a formula's error": build_xlsx([["user", "item"], ["u", "#N/A"]]),
    "row 3 .line 4.: the row has 5 cells and the header 4": VALID_CSV + "u,m,5,好,很好\n",
    "line 2: the row has 3 cells": "user_id,item_id,text,rating,date\nu,m,first\nsecond,5,2023-01-01\n",
    "row 3 .line 4., column 'rating': 9 is outside RATING_SCALE": VALID_CSV + "u,m,9,好\n",
    "row 3 .line 4., column 'user_id': user_id is empty": VALID_CSV + ",m,5,好\n",
    "row 3 .line 4., column 'text'.*50000": VALID_CSV + "u,m,5," + "好" * 50_001,
    "row 3 .line 4.: a quote opens": VALID_CSV + 'u,m,5,"好\nv,m,4,行\n',
    "row 3 .line 4.: text follows a closing quote": VALID_CSV + 'u,m,5,"好"个鬼\n',
    "line 4: a byte.*--encoding": ("\ufeff" + VALID_CSV).encode() + b"u,m,5,\xff\n",
    "no column contains item_id.*--set item_id=": "user_id,text\nu,好\n",
    "no column contains text or ratings.*'心得'": "user_id,item_id,心得\nu,m,好\n",
    "'content', 'body' could each be text": "user_id,item_id,content,body\nu,m,a,b\n",
    "--no-header": "u,m,5\nv,m,4\n",
    "line 2: this is not valid JSON": VALID_JSON + '\n{"user_id": \n',
    "line 1: this is not valid JSON": "[" + '{"a":' * 100_000,
    "line 1, record 2, column 'rating'": f'[{VALID_JSON}, {{"user_id": "u", "item_id": "m", "rating": [4]}}]',
    "half of a character": '{"user_id": "u", "item_id": "m", "text": "\\ud83d"}',
    "not valid JSON .premature EOF": f"[{VALID_JSON}",
    "upgrade Inkstar": build_json_lines_text([SETTINGS | {"version": 2}]),
    "line 2, column 'type'": build_json_lines_text([SETTINGS, {"type": "order"}]),
    "--sheet NAME": build_xlsx([["user", "item", "text"]], [["user", "item", "stars"]]),
    "contains 2 files": build_zip({"a.csv": VALID_CSV, "b.csv": VALID_CSV}),
    "the file is empty": " \n",
    "gzip file is damaged": gzip.compress(VALID_CSV.encode())[:-9],
    "xlsx file is damaged": build_xlsx([["user"]])[:-30],
}


@pytest.mark.parametrize("message", REJECTED_FILES)
def test_an_error_names_the_cause(tmp_path, message):
    with pytest.raises(InvalidInputError, match=message):
        read_content(tmp_path, REJECTED_FILES[message])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"columns": {"txt": "text"}}, "no field 'txt'"),
        ({"columns": {"text": "nothing"}}, "no such column"),
        ({"constants": {"rating": "many"}}, "--set rating"),
        ({"encoding": "rot13"}, "not a known encoding"),
        ({"encoding": "utf-16"}, "utf-16"),
        ({"header_row": 9}, "--header-row 9: that row is empty"),
        ({"header_row": 1, "header": False}, "cannot be combined"),
        ({"file_scale": "ten"}, "not a valid scale"),
        ({"timezone": "../x"}, "not a time zone"),
    ],
)
def test_bad_options(tmp_path, options, message):
    with pytest.raises(InvalidInputError, match=message):
        read_content(tmp_path, VALID_CSV, **options)


def test_an_export_keeps_the_meaning_of_its_ratings(tmp_path):
    content = build_json_lines_text([SETTINGS, {"type": "review", "user_id": "u", "item_id": "m", "rating": 4}])
    with pytest.raises(InvalidInputError, match="INKSTAR_RATING_SCALE=0-10"):
        read_content(tmp_path, content, skip=lambda bad_row: None)
    assert read_content(tmp_path, content, data_settings=DataSettings(Scale(0, 10))).reviews[0].rating == 4


def test_skipped_rows_can_be_corrected_and_imported(tmp_path):
    bad_rows, rejects = [], io.BytesIO()
    assert len(read_content(tmp_path, VALID_CSV + "007,m,9,=1+1\n", skip=bad_rows.append).reviews) == 1
    write_rejected_row(rejects, ImportReport("csv"), *bad_rows)
    assert b",=1" not in rejects.getvalue()
    [row] = read_content(tmp_path, rejects.getvalue().replace(b",9,", b",4,")).reviews
    assert (row.user_id, row.text) == ("007", "=1+1")


def rewrite_zip(workbook, change):
    file = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(workbook)) as old, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as new:
        for name in old.namelist():
            new.writestr(name, old.read(name))
        change(new)
    return file.getvalue()


def test_unpacking_stops_at_the_upload_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_UPLOAD_BYTES", 2**20)

    def pad(archive):
        archive.writestr("xl/padding.xml", b" " * 3 * 2**19)

    def pad_and_understate(archive):
        pad(archive)
        archive.getinfo("xl/padding.xml").file_size = 10

    workbook = build_xlsx([["user", "item"]])
    for content in (
        gzip.compress(b" " * 2**21),
        build_zip({"a.csv": b" " * 2**21}),
        rewrite_zip(workbook, pad),
        rewrite_zip(workbook, pad_and_understate),
    ):
        with pytest.raises(TooLargeError, match="unpacks"):
            read_content(tmp_path, content)


def test_a_distant_cell_is_rejected_before_the_sheet_is_loaded(tmp_path):
    content = build_xlsx([["user", "item"]], change=lambda book: book.active.cell(40_000, 1_000, "x"))
    with pytest.raises(TooLargeError, match="workbook spans"):
        read_content(tmp_path, content)


@pytest.mark.parametrize("row", ["," * 2**21, "x" * 2**18, '"\n",' * 2**19], ids=["line", "cell", "row"])
def test_an_oversized_row_is_rejected(tmp_path, row):
    with pytest.raises(TooLargeError, match="longer than"):
        read_content(tmp_path, VALID_CSV + row)


@pytest.mark.parametrize("interface", ["cli", "http"])
def test_every_template_names_only_the_options_of_its_interface(interface):
    for code, template in MESSAGE_TEMPLATES.items():
        parameters = {name: 1 for _, name, _, _ in string.Formatter().parse(template) if name}
        message = Diagnostic(code, parameters).format_message(interface)
        assert "[[" not in message
        assert ("--" in message) == (interface == "cli" and "[[" in template)


def test_an_error_keeps_its_code_across_processes_and_interfaces(tmp_path):
    error = pickle.loads(pickle.dumps(get_read_error(tmp_path, "user,text,[[sheet x]]\nu,ok,1\n")))
    assert error.diagnostic == Diagnostic(
        "missing_id_column", {"field": "item_id", "headers": ["user", "text", "[[sheet x]]"]}
    )
    assert "--set item_id=VALUE" in error.detail
    error.set_interface("http")
    assert "set=item_id=VALUE" in error.detail
    assert "'[[sheet x]]'" in error.detail


def test_bad_rows_have_the_row_numbers_of_a_spreadsheet(tmp_path):
    content = 'sep=;\nReport\n\nuser;item;rating;text\nu;m;5;"a\nb\nc"\n\nv;m;x;d\n'
    [error] = get_read_error(tmp_path, content).row_errors
    assert (error.location.row, error.location.line, error.location.column) == (6, 9, "rating")


def test_skipping_every_row_is_an_error(tmp_path):
    error = get_read_error(tmp_path, "user,item,rating\nu,m,x\nv,m,y\n", skip=lambda bad_row: None)
    assert error.diagnostic.code == "all_rows_bad"
    assert [row_error.diagnostic.parameters["value"] for row_error in error.row_errors] == ["x", "y"]
