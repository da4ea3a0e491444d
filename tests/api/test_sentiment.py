from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.demo_data import generate_demo_reviews


def get_polarity(api, review_id):
    return api.request_json("GET", f"/reviews/{review_id}/sentiment")["polarity"]


def test_texts_are_predicted_in_order_and_not_stored(api):
    results = api.request_json("POST", "/sentiment", {"texts": ["很好吃", "terrible service", "", "周二到的"]})[
        "results"
    ]
    assert [result["polarity"] for result in results] == ["positive", "negative", "unknown", "neutral"]
    assert results[0]["stars"] > 3 > results[1]["stars"]
    assert (results[2]["reason"], results[2]["score"], results[2]["stars"]) == ("empty", None, None)
    assert "evidence" not in results[0]
    assert api.request_json("POST", "/sentiment", {"texts": []}) == {"results": []}
    assert api.request_json("GET", "/health")["backlog"] == 0


def test_the_virtual_rating_uses_the_scale_and_ignores_the_explicit_rating(serve, sqlite_url):
    api = serve(database_url=sqlite_url, rating_scale="0-10")
    api.add_reviews(
        {"id": stars, "user_id": stars, "item_id": "i", "text": "非常好吃", "rating": stars} for stars in (0, 10)
    )
    api.rebuild()
    low, high = (api.request_json("GET", f"/reviews/{stars}/sentiment")["stars"] for stars in (0, 10))
    assert 5 < low == high <= 10


@pytest.mark.parametrize("preset", ["default", "paper"])
@pytest.mark.parametrize("texts", [[], ["很好吃"], ["很好吃"] * 20, ["很好吃", "太难吃了"] * 10])
def test_a_tiny_or_single_class_dataset_gives_correct_polarities(serve, sqlite_url, preset, texts):
    api = serve(database_url=sqlite_url, preset=preset)
    api.add_reviews({"id": n, "user_id": n % 4, "item_id": n % 7, "text": text} for n, text in enumerate(texts))
    api.rebuild()
    results = api.request_json("POST", "/sentiment", {"texts": ["非常满意", "非常失望"]})["results"]
    assert [result["polarity"] for result in results] == ["positive", "negative"]
    for method in ("auto", "user", "item"):
        assert len(api.get_recommended_ids("unknown-user", method=method)) == min(len(texts), 7)


def test_a_reply_is_stored_without_a_prediction(api):
    posted = api.request_json(
        "POST", "/reviews", {"user_id": "u", "item_id": "i", "text": "说得太好了", "reply_to": "r0"}
    )
    assert (posted["sentiment"]["polarity"], posted["sentiment"]["reason"]) == ("unknown", "reply")
    assert api.request_json("GET", "/items/i/summary")["stars"] is None


def test_a_label_applies_immediately_survives_rebuilds_and_is_cleared_with_its_text(api):
    review = {"id": "r", "user_id": "u", "item_id": "i", "text": "真是太好了"}
    api.add_reviews([review])
    corrected = api.request_json("PUT", "/reviews/r/label", {"polarity": "negative"})
    assert (corrected["polarity"], corrected["corrected"]) == ("negative", True)
    assert corrected["score"] < 0
    api.rebuild()
    api.add_reviews([review | {"rating": 2}])
    assert get_polarity(api, "r") == "negative"
    assert api.request_json("GET", "/items/i/summary")["polarities"]["negative"] == 1
    api.request_json("DELETE", "/reviews/r/label")
    assert api.request_json("GET", "/reviews/r")["label"] is None
    api.request_json("PUT", "/reviews/r/label", {"polarity": "negative"})
    api.add_reviews([review | {"text": "非常满意"}])
    assert get_polarity(api, "r") == "positive"
    assert api.put("/reviews/none/label", json={"polarity": "positive"}).status_code == 404


def test_corrections_train_the_next_model(serve, sqlite_url):
    api = serve(database_url=sqlite_url)
    new_word_reviews = [{"id": f"c{n}", "user_id": n, "item_id": n, "text": f"第{n}回，咕噜吧唧"} for n in range(40)]
    api.add_reviews(generate_demo_reviews() + new_word_reviews)
    for review in new_word_reviews:
        api.request_json("PUT", f"/reviews/{review['id']}/label", {"polarity": "negative"})
    api.rebuild()
    assert api.request_json("POST", "/sentiment", {"texts": ["真是咕噜吧唧"]})["results"][0]["polarity"] == "negative"
    learned = api.request_json("GET", "/lexicon", polarity="negative", n=1000)["words"]
    assert all(word["weight"] < 0 for word in learned)
    assert any(word["text"] in "咕噜吧唧" for word in learned)


def test_hiding_applies_immediately_and_is_reversible(api):
    nouns = {"a": "screen", "b": "battery", "c": "sound"}
    api.add_reviews(
        {"id": name, "user_id": name, "item_id": "i", "text": f"the {noun} is excellent"}
        for name, noun in nouns.items()
    )
    api.rebuild()

    def list_quoted_reviews():
        return sorted(quote["review_id"] for quote in api.request_json("GET", "/items/i/summary")["praise"])

    assert (
        api.request_json("POST", "/moderation", {"review_ids": ["a"], "user_ids": ["b"], "hidden": True})["users"] == 1
    )
    api.add_reviews([{"id": "b2", "user_id": "b", "item_id": "i", "text": "excellent service"}])
    assert (list_quoted_reviews(), api.get_recommended_ids("a"), api.get_recommended_ids("c")) == (["c"], [], [])
    assert api.request_json("GET", "/reviews/b2")["hidden"]
    api.rebuild()
    assert api.request_json("GET", "/model")["reviews"] == 1
    api.request_json("POST", "/moderation", {"review_ids": ["a"], "user_ids": ["b"], "hidden": False})
    assert api.request_json("GET", "/items/i/summary")["reviews"] == 4

    response = api.post("/moderation", json={"review_ids": ["a", "zz"]})
    assert (response.status_code, response.json()["errors"][0]["field"]) == (422, "review_ids[1]")
    assert not api.request_json("GET", "/reviews/a")["hidden"]


def test_a_custom_lexicon_extends_the_built_in_one(serve, sqlite_url, tmp_path):
    (tmp_path / "positive.txt").write_text("咕噜吧唧\n", "utf-8")
    (tmp_path / "negative.txt").write_text("叽里呱啦\n", "utf-8")
    api = serve(database_url=sqlite_url, lexicon=tmp_path)
    results = api.request_json("POST", "/sentiment", {"texts": ["很咕噜吧唧", "太叽里呱啦", "很好吃"]})["results"]
    assert [result["polarity"] for result in results] == ["positive", "negative", "positive"]


def test_concurrent_single_texts_get_the_results_of_a_batch(api):
    texts = ["物流很快", "屏幕太暗了", "", "Broke after a week", "一点也不难吃", "👎"] * 4
    option_sets = [{}, {"evidence": True}, {"opinions": True, "criteria": True}]
    batch_results = [
        api.request_json("POST", "/sentiment", {"texts": texts, **options})["results"] for options in option_sets
    ]
    cases = [(index, option_index) for index in range(len(texts)) for option_index in range(len(option_sets))]

    def post_text(case):
        index, option_index = case
        return api.request_json("POST", "/sentiment", {"texts": [texts[index]], **option_sets[option_index]})["results"]

    with ThreadPoolExecutor(12) as pool:
        results = list(pool.map(post_text, cases))

    assert results == [[batch_results[option_index][index]] for index, option_index in cases]
