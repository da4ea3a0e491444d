"""Batches of `POST /sentiment`, and the library, beside the baseline and SnowNLP in-process."""

import itertools
from collections.abc import Callable

from snownlp import SnowNLP

from benchmarks.speed.baseline import train_classifier
from benchmarks.speed.harness import Dataset, measure_seconds, print_result, read_rows, start_server
from inkstar import SentimentAnalyzer

MAX_TEXTS = 20_000
SNOWNLP_TEXT_COUNT = 300
BATCH_SIZE = 1_000
ROUND_COUNT = 3


def measure_sentiment(dataset: Dataset) -> None:
    """Each model is first trained on the texts. The baseline's labels do not affect its speed, so it gets Inkstar's."""
    rows = itertools.islice(read_rows(dataset.reviews_path), MAX_TEXTS)
    texts = [row["text"] for row in rows if row["text"].strip()]
    name = f"sentiment, {sum(map(len, texts)) // len(texts)} characters"
    with start_server(dataset) as server:

        def post_texts(batch: list[str]) -> list[dict[str, object]]:
            return server.api.request_json("POST", "/sentiment", {"texts": batch})["results"]

        for batch in _split_batches(texts):
            server.api.add_reviews({"user_id": "u", "item_id": "i", "text": text} for text in batch)
        server.api.rebuild()
        http_rate = _measure_rate(post_texts, texts)
        labels = [result["polarity"] != "negative" for batch in _split_batches(texts) for result in post_texts(batch)]
    baseline_rate = _measure_rate(train_classifier(texts, labels).predict, texts)
    rates = {"the baseline": baseline_rate}
    if sum(text.isascii() for text in texts) > len(texts) / 2:
        classifier = train_classifier(texts, labels, use_jieba=False)
        rates["the baseline without jieba"] = _measure_rate(classifier.predict, texts)
    else:
        rates["SnowNLP"] = _measure_rate(_predict_with_snownlp, texts[:SNOWNLP_TEXT_COUNT], round_count=1)
    for peer, rate in rates.items():
        print_result(f"{name}, HTTP beside {peer}", f"{http_rate:,.0f}/s", f"{rate:,.0f}/s", http_rate / rate)
    library_rate = _measure_rate(SentimentAnalyzer().fit(texts).predict, texts)
    work = f"{name}, library beside the baseline"
    print_result(work, f"{library_rate:,.0f}/s", f"{baseline_rate:,.0f}/s", library_rate / baseline_rate)


def _predict_with_snownlp(texts: list[str]) -> list[float]:
    return [SnowNLP(text).sentiments for text in texts]


def _split_batches(texts: list[str]) -> list[list[str]]:
    return [list(batch) for batch in itertools.batched(texts, BATCH_SIZE, strict=False)]


def _measure_rate(predict: Callable[[list[str]], object], texts: list[str], round_count: int = ROUND_COUNT) -> float:
    """Return the texts per second of the fastest round."""
    batches = _split_batches(texts)
    return len(texts) / min(measure_seconds(lambda: list(map(predict, batches))) for _ in range(round_count))
