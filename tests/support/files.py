"""Builders of files for tests, and a helper that reads one."""

import csv
import io
import json
import zipfile
from dataclasses import dataclass

import openpyxl
import pytest

from inkstar.data.records import DataSettings
from inkstar.files.diagnostics import FileError
from inkstar.files.options import ReadOptions
from inkstar.files.record_reader import read_records
from inkstar.files.report import ImportReport


def build_csv_text(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def build_json_lines_text(records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def build_xlsx(*tables, change=lambda book: None):
    book = openpyxl.Workbook()
    file = io.BytesIO()
    for number, rows in enumerate(tables):
        sheet = book.create_sheet(f"Sheet{number + 1}") if number else book.active
        for row in rows:
            sheet.append(row)
    change(book)
    book.save(file)
    return file.getvalue()


def parse_csv_records(content):
    return list(csv.DictReader(io.StringIO(content.decode("utf-8-sig"), newline="")))


@dataclass
class ReadResult:
    reviews: list
    items: list
    report: ImportReport


def read_content(directory, content, *, data_settings=None, skip=None, **options):
    path = directory / "file"
    report = ImportReport()
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    chunks = list(read_records(path, ReadOptions(**options), data_settings or DataSettings(), report, skip))
    reviews = [row for chunk in chunks for row in chunk.reviews]
    return ReadResult(reviews, [item.model_dump() for chunk in chunks for item in chunk.items], report)


def get_read_error(directory, content, **arguments):
    with pytest.raises(FileError) as raised:
        read_content(directory, content, **arguments)
    return raised.value


def build_zip(files):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()
