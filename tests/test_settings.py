import pytest

from inkstar.data.scale import Scale
from inkstar.errors import SetupError
from inkstar.settings import load_settings
from inkstar.store.database import parse_url


def test_environment_overrides_a_dot_env_file_with_bom_and_crlf(tmp_path, monkeypatch):
    lines = ["INKSTAR_RATING_SCALE=0.5-5", "THEIR_OWN=1", "INKSTAR_PRESET=paper", "INKSTAR_API_KEY="]
    (tmp_path / ".env").write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("INKSTAR_PRESET", "default")
    settings = load_settings()
    assert (settings.rating_scale, settings.preset, settings.api_key) == (Scale(0.5, 5), "default", None)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("RATING_SCALE", "5-1"),
        ("TIMEZONE", "Mars/Base"),
        ("PRESET", "best"),
        ("EVENT_RETENTION_DAYS", "0"),
        ("LEXICON", "missing_directory"),
        ("READ_KEY", "s3cret"),
    ],
)
def test_error_names_the_invalid_setting(name, value, monkeypatch):
    monkeypatch.setenv(f"INKSTAR_{name}", value)
    with pytest.raises(SetupError, match=f"INKSTAR_{name}") as error:
        load_settings(_env_file=None)
    assert "s3cret" not in error.value.detail


@pytest.mark.parametrize("url", ["mysql://u:s3cret@h/d", "s3cret", "sqlite://", "sqlite:////no/such/directory/x.db"])
def test_a_bad_database_url_is_refused_without_repeating_it(url):
    with pytest.raises(SetupError, match="INKSTAR_DATABASE_URL") as error:
        parse_url(url)
    assert "s3cret" not in error.value.detail


def test_both_spellings_of_postgres_use_psycopg():
    assert {parse_url(f"{scheme}://h/d").drivername for scheme in ("postgres", "postgresql")} == {"postgresql+psycopg"}
