from datetime import UTC, date, datetime

import pytest

from inkstar.data.records import from_microseconds
from inkstar.errors import InvalidInputError
from inkstar.files.dates import TimeParser
from tests.support.files import build_csv_text, read_content


@pytest.mark.parametrize(
    "cell",
    [
        *("2023-09-21T18:30:00Z", "2023/9/21 18:30", "2023.09.21 18:30:00", "2023年9月21日 18时30分", "20230921183000"),
        *(
            "2023/9/21 下午6:30",
            "202309211830",
            "9/21/2023 6:30 PM",
            "21.09.2023 18:30",
            "Sep 21, 2023 6:30 pm",
            "2023-09-21 18:30 UTC",
        ),
        *("2023-09-22 02:30:00 GMT+8", "Fri Sep 22 02:30:00 +0800 2023", "Thu, 21 Sep 2023 13:30:00 -0500"),
        *("Fri Sep 22 2023 02:30:00 GMT+0800 (中国标准时间)", "1695321000", 1695321000000, 45190.7708333333),
        *("Fri Sep 22 02:30:00 GMT+08:00 2023", "Sep 22, 2023 2:30 am GMT+8", "2023/9/21 13:30 (UTC-5)"),
        *("Sep 22, 2023 12:00 am UTC+5:30", "2023-09-21 18:30\n  更新于2023-10-01 09:00", "发表于 2023-09-21 18:30"),
        *("Reviewed in Canada on September 21, 2023 18:30", "21 Sep 2023 18:30 (edited)"),
    ],
)
def test_parse_time(cell):
    time = TimeParser(None, lambda: [cell]).parse(cell)
    assert time.replace(tzinfo=time.tzinfo or UTC) == datetime(2023, 9, 21, 18, 30, tzinfo=UTC)


@pytest.mark.parametrize(
    "cell", ["3天前", "2023", "09-21", "Sep 21", "18:30", "2023-02-30", "Sep 21 2023 18:30 CST", 7]
)
def test_a_partial_time_is_rejected(cell):
    with pytest.raises(ValueError, match="not a full date"):
        TimeParser(None, list).parse(cell)


def read_dates(directory, *cells, **options):
    rows = read_content(
        directory, build_csv_text([["user", "item", "date"], *(["u", "m", cell] for cell in cells)]), **options
    ).reviews
    return [from_microseconds(row.created_at).date() for row in rows]


def test_a_later_date_determines_the_order(tmp_path):
    assert read_dates(tmp_path, "03/04/2023", "25/04/2023")[0] == date(2023, 4, 3)
    assert read_dates(tmp_path, "03/04/2023", "04/25/2023")[0] == date(2023, 3, 4)


def test_an_ambiguous_or_mixed_order_is_rejected(tmp_path):
    with pytest.raises(InvalidInputError, match=r"line 2, column 'date'.*--date-order dmy"):
        read_dates(tmp_path, "03/04/2023")
    with pytest.raises(InvalidInputError, match=r"line 3.*order dmy"):
        read_dates(tmp_path, "25/04/2023", "04/25/2023")
    assert read_dates(tmp_path, "03/04/23", date_order="ymd") == [date(2003, 4, 23)]


def test_noon_is_read_and_a_midnight_of_either_day_is_rejected():
    parse_time = TimeParser(None, list).parse
    assert [parse_time(f"2023/9/21 中午{hour}:30").hour for hour in (11, 12, 1)] == [11, 12, 13]
    with pytest.raises(ValueError, match="write it as"):
        parse_time("2023/9/21 晚上12:30")


@pytest.mark.parametrize(
    ("header", "utc_hour"),
    [
        ("date_gmt", 12),
        ("createdUtc", 12),
        ("Time (GMT+8)", 4),
        ("date (UTC-03:00)", 15),
        ("时间（北京时间）", 4),
        ("date", 3),
    ],
)
def test_a_header_can_state_the_time_zone(tmp_path, header, utc_hour):
    content = f"user,item,text,{header}\nu,m,ok,2023-09-21 12:00\n"
    [row] = read_content(tmp_path, content, timezone="Asia/Tokyo").reviews
    assert from_microseconds(row.created_at).hour == utc_hour
