import io

import openpyxl

from inkstar.files.writers import spreadsheets
from tests.support.files import parse_csv_records, read_content

FORMULAS = ["=1+1", "+1+1", "-1+1", "@SUM(A1)", "\t=1", " =1", "{=1}"]


def build_sheet(format, headers, rows):
    file = io.BytesIO()
    spreadsheets.write_sheet(file, format, headers, rows)
    return file.getvalue()


def test_csv_is_safe_in_excel():
    content = build_sheet("csv", ["=id", "text"], [["1234567890123456789", text] for text in FORMULAS[:-1]])
    assert content.startswith("\ufeff'=id".encode())
    assert [list(row.values()) for row in parse_csv_records(content)] == [
        ["1234567890123456789\t", f"'{text}"] for text in FORMULAS[:-1]
    ]


def test_xlsx_stores_text_as_text():
    texts = [*FORMULAS, "007", "https://example.com", "<r>&</r>"]
    sheet = openpyxl.load_workbook(io.BytesIO(build_sheet("xlsx", ["text"], [[text] for text in texts]))).active
    assert [(cell.value, cell.data_type) for cell in sheet["A"][1:]] == [(text, "s") for text in texts]


def test_xlsx_loses_nothing_past_excels_limits(tmp_path, monkeypatch):
    monkeypatch.setattr(spreadsheets, "MAX_SHEET_ROWS", 3)
    rows = [("u", "m", text) for text in ("a", "好" * 50_000, "x" + "😊" * 49_999, "d", "e")]
    content = build_sheet("xlsx", ["user_id", "item_id", "text"], rows)
    book = openpyxl.load_workbook(io.BytesIO(content))
    assert [sheet.max_row for sheet in book] == [3, 3, 2]
    assert (
        max(len((cell or "").encode("utf-16-le")) for sheet in book for row in sheet.values for cell in row)
        == 2 * 32_767
    )
    assert [row[1:4] for row in read_content(tmp_path, content).reviews] == rows


def test_rare_named_cells_share_a_column(monkeypatch):
    monkeypatch.setattr(spreadsheets, "MAX_SPARSE_COLUMNS", 1)
    file = io.BytesIO()
    spreadsheets.write_sparse_sheet(file, "csv", ["id"], [(["a"], {"x": 1, "y": 2}), (["b"], {"x": 3})])
    assert parse_csv_records(file.getvalue()) == [
        {"id": "a", "x": "1", "other_columns": '{"y":2}'},
        {"id": "b", "x": "3", "other_columns": ""},
    ]
