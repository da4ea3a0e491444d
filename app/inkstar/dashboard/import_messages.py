"""Translate the errors of an import, and name the upload page's controls in place of the import options."""

from inkstar.dashboard.i18n import Translator, load_strings
from inkstar.files.diagnostics import MESSAGE_TEMPLATES, OPTION_PATTERN
from inkstar.schemas.files import FileLocation


def format_import_error(translator: Translator, code: str, parameters: dict[str, object]) -> str:
    """A language without a template for `code`, such as English, uses the reader's own."""
    template = load_strings(translator.language).get("import_errors", {}).get(code, MESSAGE_TEMPLATES[code])
    values = {name: _format_parameter(translator, name, value) for name, value in parameters.items()}
    # Split before formatting, so that a cell's value is never parsed as an option.
    parts = OPTION_PATTERN.split(template)
    parts[::2] = [text.format_map(values) for text in parts[::2]]
    parts[1::2] = [_format_option(translator, option.format_map(parameters)) for option in parts[1::2]]
    return "".join(parts)


def format_location(translator: Translator, location: FileLocation) -> str:
    """Prefer the row number that a spreadsheet shows to the line of the file."""
    parts = [translator("location.sheet", name=location["sheet"])] if location["sheet"] else []
    if location["row"]:
        parts.append(translator("location.row", number=location["row"]))
    elif location["record"]:
        parts.append(translator("location.record", number=location["record"]))
    else:
        parts.append(translator("location.line", number=location["line"]))
    if location["column"]:
        parts.append(translator("location.column", name=location["column"]))
    return translator("common.list_separator").join(parts)


def _format_parameter(translator: Translator, name: str, value: object) -> object:
    if isinstance(value, list):
        return translator("common.list_separator").join(_quote_text(str(entry)) for entry in value)
    if name == "field":
        return _quote_text(translator.get_label("field", str(value)))
    if name in ("kind", "order"):
        return _quote_text(translator.get_label("option", str(value)))
    return value


def _format_option(translator: Translator, option: str) -> str:
    """Return the control for `option`, such as `column text=HEADER`. An upper-case value is a placeholder."""
    name, _, value = option.partition(" ")
    field, _, field_value = value.partition("=")
    field_label = translator.get_label("field", field)
    match name:
        case "rating_scale":
            return translator("upload.server_scale", scale=value)
        case "column":
            column = field_value or translator("upload.leave_out")
            labels = [translator("upload.columns"), field_label, column]
        case "set":
            labels = [translator("upload.constant", field=field_label), field_value]
        case _:
            labels = [translator.get_label("option", name), translator.get_label("option", value)]
    placeholders = ("", "FIELD", "HEADER", "VALUE", "NAME", "NUMBER")
    return f"[{' › '.join(label for label in labels if label not in placeholders)}]"


def _quote_text(text: str) -> str:
    return f"“{text}”"
