import pytest

from tests.support.files import build_json_lines_text, get_read_error, read_content

HEADER = "user_id,item_id,text\n"
ENGLISH = "It’s a good kettle, and the café next door has the same one for £20"


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("gbk", "水壶很好用，下次还会再来买"),
        ("cp950", "這間飯店的服務很好～早餐也很豐富‧下次還會再來"),
        ("cp932", "とても美味しかったです。また行きたいです。"),
        ("cp949", "물이 빨리 끓고 디자인도 마음에 들어요"),
        ("cp1251", "Очень хороший чайник, всем советую"),
        ("cp1252", ENGLISH),
        ("cp1252", f"{ENGLISH}…………"),
        ("utf-8", "Tië Fösü-Ruçgérö"),
        ("utf-16-le", "水壶很好用"),
    ],
)
def test_the_encoding_is_detected(tmp_path, encoding, text):
    assert read_content(tmp_path, f'{HEADER}u,m,"{text}"\n'.encode(encoding)).reviews[0].text == text


@pytest.mark.parametrize("encoding", ["utf-8", "gb18030", "utf-16"])
def test_a_file_longer_than_the_sample(tmp_path, encoding):
    text = "这个水壶很好用😊，我们已经买了三次。" * 500
    content = HEADER + "".join(f"u{number},m,{text}\n" for number in range(70))
    assert [row.text for row in read_content(tmp_path, content.encode(encoding)).reviews] == [text] * 70


def test_utf8_after_an_ascii_sample(tmp_path):
    content = HEADER + f"u,m,{'fine ' * 5_000}\n" * 45 + "u,m,café\n"
    assert read_content(tmp_path, content).reviews[-1].text == "café"


@pytest.mark.parametrize(
    "content",
    [
        f"{HEADER}u,m,味道很好，下次还来\nv,m,送得太慢".encode("gbk")[:-1] + b"\n",
        f"{HEADER}u,m,it’s fine\nv,m,".encode() + b"\xe9t\n",
        f"{HEADER}u,m,味道很好\nv,m,太慢".encode()[:-1] + b"\n",
        f"{HEADER}u,m,好\n".encode("gbk"),
        (HEADER + f'u,m,"{ENGLISH}"\n' * 40).encode() + b"v,m,caf\xe9\n",
    ],
    ids=["truncated gbk", "utf-8 with a stray byte", "truncated utf-8", "too short to detect", "long english utf-8"],
)
def test_an_uncertain_encoding_is_rejected_even_when_bad_rows_are_skipped(tmp_path, content):
    error = get_read_error(tmp_path, content, skip=lambda bad_row: None)
    assert error.diagnostic.code == "invalid_bytes"
    assert "--encoding" in error.detail


@pytest.mark.parametrize(
    ("content", "line"),
    [
        (f"{HEADER}u,m,很好\nv,m,太慢\nw,m,还行\n", 3),
        (build_json_lines_text({"user": "u", "item": "m", "text": text} for text in ("很好", "太慢", "还行")), 2),
    ],
)
def test_with_a_stated_encoding_a_damaged_row_can_be_skipped(tmp_path, content, line):
    bad_rows = []
    damaged = content.encode().replace("太".encode(), "太".encode()[:2])
    rows = read_content(tmp_path, damaged, encoding="utf-8", skip=bad_rows.append).reviews
    assert [row.text for row in rows] == ["很好", "还行"]
    assert [(row.error.location.line, row.error.diagnostic.code) for row in bad_rows] == [(line, "invalid_bytes")]
    assert "\ufffd慢" in bad_rows[0].cells[-1]
