import sys
from datetime import UTC, date, datetime

import numpy as np
import pytest

from inkstar.errors import InvalidInputError, SetupError
from inkstar.evaluation.facade import evaluate_ranking, read_corpus, save_plots
from tests.evaluation.corpora import generate_corpus


@pytest.fixture(scope="module")
def csv_path(tmp_path_factory):
    """Ratings are 0 or 10, times have no offset, and one column needs a mapping."""
    source = generate_corpus(80)
    ratings = np.where(source.explicit_ratings > 0, 10, 0)
    times = source.times.astype("datetime64[s]") + np.timedelta64(18262, "D")  # from 2020-01-01
    rows = zip(source.users, source.items, source.documents.text, ratings, times, strict=True)
    path = tmp_path_factory.mktemp("facade") / "reviews.csv"
    path.write_text(
        "\n".join(["who,item_id,text,rating,created_at", *(",".join(map(str, row)) for row in rows)]), "utf-8"
    )
    return path


@pytest.fixture(scope="module")
def corpus(csv_path):
    return read_corpus(str(csv_path), rating_scale="0-10", timezone="Asia/Shanghai", columns={"user_id": "who"})


def test_read_evaluate_and_plot(corpus, tmp_path):
    tables = evaluate_ranking(corpus, n=5)
    assert len(corpus) == 560
    assert tables[0].columns[-1] == "NDCG at 5"
    assert "RMSE on 0-10" in tables[1].note
    assert save_plots(tables, str(tmp_path / "plots")) == [tmp_path / "plots" / "ranking.png"]


@pytest.mark.parametrize("split_at", ["2022-06-01", date(2022, 6, 1), datetime(2022, 5, 31, 16, tzinfo=UTC)])
def test_a_split_date_without_an_offset_is_in_the_time_zone_of_the_corpus(corpus, split_at):
    assert "before 2022-05-31 16:00:00 UTC" in evaluate_ranking(corpus, split_at=split_at, preset="paper")[0].note


def test_lexicon_is_a_mapping_or_a_directory(corpus, tmp_path):
    (tmp_path / "positive.txt").write_text("失望\n", "utf-8")
    (tmp_path / "negative.txt").write_text("满意\n", "utf-8")
    tables = evaluate_ranking(corpus, ratings="virtual", lexicon={"失望": 1, "满意": -1})
    assert tables == evaluate_ranking(corpus, ratings="virtual", lexicon=tmp_path)
    assert tables != evaluate_ranking(corpus, ratings="virtual")


@pytest.mark.parametrize(
    "arguments", [{"n": 0}, {"preset": "fast"}, {"ratings": "stars"}, {"split_at": "June"}, {"corpus": "reviews.csv"}]
)
def test_evaluate_ranking_names_an_invalid_argument(corpus, arguments):
    [name] = arguments
    with pytest.raises(InvalidInputError, match=f"^{name} must be"):
        evaluate_ranking(**{"corpus": corpus} | arguments)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [({"rating_scale": "5-1"}, "rating_scale"), ({"timezone": "Mars"}, "Mars"), ({"date_order": "x"}, "date_order")],
)
def test_read_corpus_names_an_invalid_argument(csv_path, arguments, message):
    with pytest.raises(InvalidInputError, match=message):
        read_corpus(csv_path, **arguments)


def test_save_plots_names_the_missing_extra(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(SetupError, match="`plots` extra"):
        save_plots([], tmp_path)
