import pytest

from inkstar.errors import SetupError
from inkstar.files.lexicon import read_custom_lexicon


def write_lexicon(directory, positive, negative, encoding="utf-8"):
    (directory / "positive.txt").write_bytes(positive.encode(encoding))
    (directory / "negative.txt").write_bytes(negative.encode(encoding))
    return directory


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_the_result_is_independent_of_encoding_and_newlines(tmp_path, encoding, newline):
    positive = newline.join(["# 我们自己的词", "好用 ", "", "劃算", "Solid", "一般"])
    words = read_custom_lexicon(
        write_lexicon(tmp_path, positive, f"　难用{newline}一般{newline}质量太差{newline}", encoding)
    )
    assert words == {"好用": 1, "划算": 1, "solid": 1, "难用": -1, "质量太差": -1}


def test_one_list_may_be_empty(tmp_path):
    assert read_custom_lexicon(write_lexicon(tmp_path, "", "难用")) == {"难用": -1}


def test_a_missing_file_is_named(tmp_path):
    (tmp_path / "positive.txt").write_text("good")
    with pytest.raises(SetupError, match=r"negative\.txt cannot be read"):
        read_custom_lexicon(tmp_path)


def test_files_without_words_are_rejected(tmp_path):
    with pytest.raises(SetupError, match="contain no word"):
        read_custom_lexicon(write_lexicon(tmp_path, "\n", ""))


@pytest.mark.parametrize("line", ["好用\t2", "好用,1", "好用、划算", "好用 0.5"])
def test_a_line_with_a_weight_or_a_list_is_rejected(tmp_path, line):
    with pytest.raises(SetupError, match="line 2"):
        read_custom_lexicon(write_lexicon(tmp_path, f"不错\n{line}\n", "难用"))
