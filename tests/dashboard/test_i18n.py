import re

import pytest

from inkstar.dashboard.i18n import Translator, load_strings
from inkstar.dashboard.import_messages import format_import_error
from inkstar.files.diagnostics import MESSAGE_TEMPLATES
from inkstar.worker.rebuild import STAGE_PROGRESS


def test_both_languages_have_the_same_entries_and_placeholders():
    def list_placeholders(language):
        return {
            (section, name): set(re.findall(r"\{(\w+)", "".join(entry)))
            for section, entries in load_strings(language).items()
            for name, entry in entries.items()
            if section != "import_errors"
        }

    assert list_placeholders("zh") == list_placeholders("en")


def test_every_import_error_is_translated_with_its_parameters():
    def list_parameters(templates):
        return {code: set(re.findall(r"\{(\w+)", template)) for code, template in templates.items()}

    assert list_parameters(load_strings("zh")["import_errors"]) == list_parameters(MESSAGE_TEMPLATES)


@pytest.mark.parametrize(
    ("language", "expected_message"),
    [
        ("en", "choose one with [Columns › Text], or none with [Columns › Text › Leave out]"),
        ("zh", "请在 [列对应关系 › 评论内容] 中选择一列，或选择 [列对应关系 › 评论内容 › 不导入]"),
    ],
)
def test_an_import_error_names_the_controls_and_keeps_headers_as_text(language, expected_message):
    parameters = {"field": "text", "headers": ["[[skip_bad]]", "{field}"]}
    message = format_import_error(Translator(language), "ambiguous_columns", parameters)
    assert message.endswith(expected_message)
    assert "“[[skip_bad]]”" in message and "“{field}”" in message


def test_every_stage_of_a_rebuild_has_a_name():
    assert load_strings("zh")["stage"].keys() == STAGE_PROGRESS.keys()


def test_the_language_comes_from_the_switch_or_else_the_browser(client):
    def get_language(url, header):
        return client.get(url, headers={"Accept-Language": header}).headers["content-language"]

    preferences = {
        "zh-CN,zh;q=0.9,en;q=0.8": "zh",
        "fr, en;q=0.2, ZH-tw;q=0.7": "zh",
        "en-US,zh;q=0.9": "en",
        "zh;q=0": "en",
        ";q=,,*;q=x": "en",
    }
    assert {header: get_language("/?lang=xx", header) for header in preferences} == preferences
    assert get_language("/?lang=zh", "en") == get_language("/ui/try", "en") == "zh"
