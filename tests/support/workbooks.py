"""Small workbooks that need a large amount of memory to read."""

import io

import xlsxwriter


def build_workbook(text, row_count, stray_cell=None, text_column_count=1):
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"in_memory": True}) as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row(0, 0, ["user", "item", "text"])
        sheet.write_row(1, 0, ["u", "m"])
        for row in range(1, row_count + 1):
            sheet.write_row(row, 2, [text] * text_column_count)
        if stray_cell:
            sheet.write(stray_cell, "x")
    return file.getvalue()


def build_shared_string_workbook():
    return build_workbook("good" * 8_000, row_count=20_000)


def build_wide_workbook():
    """The sheet fits in memory, and the limit is reached while its cells are converted to Python strings."""
    return build_workbook("good" * 8_000, row_count=3, text_column_count=1_900)


def build_stray_cell_workbook():
    return build_workbook("good", row_count=1, stray_cell="AE1000000")
