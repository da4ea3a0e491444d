import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from inkstar.files.options import ReadOptions
from inkstar.files.report import ImportReport
from inkstar.files.text_reader import open_text_file
from tests.support.files import build_csv_text, build_xlsx, get_read_error, read_content

COLUMNS = {"user_id": "谁", "item_id": "什么", "text": "心得"}
TABLE = [
    ["类别", "谁", "什么", "心得"],
    ["追评", "u", "m", "耐用"],
    ["评价", "v", "m", "内容"],
    ["追评", "w", "m", "好"],
]


@pytest.mark.parametrize("build_file", [build_csv_text, build_xlsx])
def test_a_known_name_in_a_data_row_does_not_make_it_the_header(tmp_path, build_file):
    table = [["甲", "乙", "丙", "丁"], *TABLE[1:]]
    assert get_read_error(tmp_path, build_file(table)).diagnostic.parameters["headers"] == table[0]


@pytest.mark.parametrize("build_file", [build_csv_text, build_xlsx])
@pytest.mark.parametrize(
    "rows_above",
    [[["评价"]], [["店铺", "小店"], ["日期", "2024-01-01"], ["商品", "全部"], []], [["Kind", "Who", "What", "Notes"]]],
    ids=["title", "properties", "labels"],
)
def test_rows_above_the_header_are_skipped(tmp_path, build_file, rows_above):
    assert len(read_content(tmp_path, build_file([*rows_above, *TABLE]), columns=COLUMNS).reviews) == 3


@pytest.mark.parametrize("build_file", [build_csv_text, build_xlsx])
def test_header_row_selects_the_second_table(tmp_path, build_file):
    content = build_file([["user", "item", "text", "date"], ["a", "b", "two\nlines", ""], [], *TABLE])
    rows = read_content(tmp_path, content, columns=COLUMNS, header_row=4).reviews
    assert [row.user_id for row in rows] == ["u", "v", "w"]


@settings(derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.lists(st.sampled_from(["内容", "评价", "很好", "太慢"]), min_size=1, max_size=4), max_size=8))
def test_a_list_of_texts_loses_no_row(tmp_path, clause_lists):
    texts = ["，".join(clauses) for clauses in clause_lists]
    (tmp_path / "file").write_text("\n".join(["评论", *texts]))
    with open_text_file(tmp_path / "file", ReadOptions(), ImportReport()) as file:
        assert file.read_documents().text == texts
