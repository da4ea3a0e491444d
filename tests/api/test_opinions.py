import pytest

from inkstar.data.corpus import Documents


def add_texts(api, texts, prefix="r", **fields):
    api.add_reviews(
        {"id": f"{prefix}{index}", "user_id": f"{prefix}{index}", "item_id": "i", "text": text} | fields
        for index, text in enumerate(texts)
    )


def list_review_ids(api, **params):
    review_ids = []
    while True:
        page = api.request_json("GET", "/reviews", limit=2, **params)
        review_ids += [review["id"] for review in page["reviews"]]
        if not page["next_cursor"]:
            return sorted(review_ids)
        params["cursor"] = page["next_cursor"]


def list_reviews_by_tag(api):
    tags = api.request_json("GET", "/items/i/summary")["tags"]
    review_ids = {tag["text"]: list_review_ids(api, item_id="i", tag=tag["id"]) for tag in tags}
    counts = [tag["review_count"] for tag in tags]
    assert counts == sorted(counts, reverse=True) == list(map(len, review_ids.values()))
    return review_ids


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_opinions_are_returned_on_request(serve, sqlite_url, preset):
    api = serve(database_url=sqlite_url, preset=preset)
    results = api.request_json("POST", "/sentiment", {"texts": ["物流很快，很划算", ""], "opinions": True})["results"]
    assert [result["opinions"] for result in results] == [
        [
            {"aspect": "物流", "opinion": "很快", "polarity": "positive", "field": "text", "start": 0, "end": 4},
            {"aspect": None, "opinion": "很划算", "polarity": "positive", "field": "text", "start": 5, "end": 8},
        ],
        [],
    ]
    assert "opinions" not in api.request_json("POST", "/sentiment", {"texts": ["物流很快"]})["results"][0]
    assert api.request_json("POST", "/sentiment", {"texts": [], "opinions": True}) == {"results": []}


def test_the_shared_parse_gives_the_same_evidence_as_the_model(api):
    texts = ["屏幕清晰，但是信号很差", "", "周二到的", "Not bad at all, though the strap is flimsy"]
    results = api.request_json("POST", "/sentiment", {"texts": texts, "evidence": True})["results"]
    expected = api.runtime.get_current_cache().models.sentiment.find_evidence(Documents.from_texts(texts))
    spans = [(phrase["start"], phrase["end"]) for result in results for phrase in result["evidence"]]
    assert spans == list(zip(expected.start, expected.end, strict=True)) != []


def test_spans_of_a_titled_review_index_the_stored_fields(api):
    api.request_json("PUT", "/criteria/屏幕", {"words": ["屏幕"]})
    reviews = {"a": {"title": "屏幕很清晰"}, "b": {"title": "物流很快", "text": "屏幕也漂亮", "cons": "信号很差"}}
    api.add_reviews({"id": name, "user_id": name, "item_id": "i"} | fields for name, fields in reviews.items())
    for name, review in reviews.items():
        sentiment = api.request_json("GET", f"/reviews/{name}/sentiment")
        assert {opinion["field"] for opinion in sentiment["opinions"]} == review.keys()
        for opinion in sentiment["opinions"]:
            assert review[opinion["field"]][opinion["start"] : opinion["end"]].startswith(opinion["aspect"])
        for phrase in sentiment["evidence"] + sentiment["criteria"]["屏幕"]["evidence"]:
            assert review[phrase["field"]][phrase["start"] : phrase["end"]] == phrase["text"]
    quotes = api.request_json("GET", "/items/i/summary")["criteria"]["屏幕"]["praise"]
    assert {(quote["field"], quote["text"]) for quote in quotes} == {("title", "屏幕很清晰"), ("text", "屏幕也漂亮")}


def test_a_tag_opens_exactly_its_reviews_before_and_after_a_rebuild(api, monkeypatch):
    add_texts(api, ["快递很快", "送货速度快，物流神速", "物流很快，有点贵", "太贵了", "很好", "包装破损", "周二到的"])
    add_texts(api, ["快递很快"], prefix="other", item_id="j")
    assert list_reviews_by_tag(api) == {"物流快": ["r0", "r1", "r2"], "价格贵": ["r2", "r3"]}
    api.rebuild()
    add_texts(api, ["物流太慢"])
    add_texts(api, ["发货迅速", "快递很慢", "配送很快"], prefix="new")
    add_texts(api, ["快递很快"], prefix="reply", reply_to="r1")
    api.request_json("DELETE", "/reviews/r3")
    api.request_json("POST", "/moderation", {"review_ids": ["r1"]})
    expected = {"物流快": ["new0", "new2", "r2"], "物流慢": ["new1", "r0"]}
    assert list_reviews_by_tag(api) == expected
    api.rebuild()
    assert list_reviews_by_tag(api) == expected
    monkeypatch.setattr("inkstar.service.review_listing.MAX_LOOKUP_KEYS", 0)
    assert list_reviews_by_tag(api) == expected
    assert list_review_ids(api, tag="0" * 16) == []


def test_criterion_counts_open_their_reviews(api):
    add_texts(api, ["屏幕很清晰", "屏幕很差", "屏幕不错，信号很差", "很好"])
    add_texts(api, ["屏幕不错"], prefix="rated", criteria={"屏幕": 1})
    api.rebuild()
    for name in ("屏幕", "信号"):
        api.request_json("PUT", f"/criteria/{name}", {"words": [name]})
    criteria = api.request_json("GET", "/items/i/summary")["criteria"]
    assert (criteria["屏幕"]["positive"], criteria["屏幕"]["negative"], criteria["信号"]["stars"]) == (2, 2, None)
    params = {"item_id": "i", "criterion": "屏幕"}
    assert list_review_ids(api, **params) == ["r0", "r1", "r2", "rated0"]
    assert list_review_ids(api, **params, criterion_polarity="negative") == ["r1", "rated0"]
    assert list_review_ids(api, criterion="unknown") == []


def test_a_quote_is_shared_by_reviewers_and_agrees_with_its_rating(api):
    add_texts(api, ["屏幕非常清晰", "屏幕很清楚", "很好", "物流太慢了", "物流也太慢了"], rating=5)
    add_texts(api, ["昨天收到，但是信号特别差", "信号很差", "包装很粗糙"], prefix="low", rating=1)
    add_texts(api, ["做工很差", "做工太差了"], prefix="repeated", rating=1, user_id="one")
    summary = api.request_json("GET", "/items/i/summary")
    assert [quote["text"] for quote in summary["praise"]] == ["屏幕非常清晰"]
    assert [quote["text"] for quote in summary["complaints"]] in (["信号特别差"], ["信号很差"])
    assert "物流慢" in [tag["text"] for tag in summary["tags"]]


@pytest.mark.parametrize(("group_by", "expected_text"), [("tag", "电池鼓包"), ("criterion", "电池"), ("item", "j")])
def test_the_report_leads_with_a_new_defect_and_each_count_opens_its_reviews(api, group_by, expected_text):
    for name in ("电池", "物流"):
        api.request_json("PUT", f"/criteria/{name}", {"words": [name]})
    api.request_json("PUT", "/items/j", {"categories": ["phones"]})
    usual_texts = ["物流太慢"] * 6 + ["很好"] * 10
    add_texts(api, usual_texts, prefix="old", created_at="2024-03-03T12:00:00Z")
    add_texts(api, usual_texts, prefix="recent", created_at="2024-03-10T12:00:00Z")
    api.rebuild()
    add_texts(api, ["电池鼓包了"] * 6, prefix="defect", item_id="j", created_at="2024-03-12T12:00:00Z")
    api.request_json("POST", "/moderation", {"review_ids": ["defect0"]})
    report = api.request_json("GET", "/reports/complaints", group_by=group_by)
    assert (report["review_count"], report["previous_review_count"]) == (21, 16)
    rising, usual = report["groups"]
    assert (rising["complaint_count"], rising["previous_complaint_count"], rising["is_rising"]) == (5, 0, True)
    assert (usual["complaint_count"], usual["previous_complaint_count"], usual["is_rising"]) == (6, 6, False)
    assert rising["text"] == expected_text
    for group in report["groups"]:
        current = list_review_ids(api, **group["filter"], since=report["since"], until=report["until"])
        previous = list_review_ids(api, **group["filter"], since=report["previous_since"], until=report["since"])
        assert (len(current), len(previous)) == (group["complaint_count"], group["previous_complaint_count"])
    for params in ({"category": "phones"}, {"item_id": "j"}):
        groups = api.request_json("GET", "/reports/complaints", group_by=group_by, **params)["groups"]
        assert [group["text"] for group in groups] == [expected_text]


def test_invalid_parameters_are_rejected_by_name(api):
    assert api.request_json("GET", "/reports/complaints")["groups"] == []
    assert api.request_json("GET", "/reports/complaints", since="1900-01-01")["groups"] == []
    for url, field in [
        ("/reports/complaints?since=2024-02-01&until=2024-01-01", "since"),
        ("/reports/complaints?group_by=user", "group_by"),
        ("/reviews?tag=物流快", "tag"),
    ]:
        response = api.get(url)
        assert (response.status_code, response.json()["errors"][0]["field"]) == (422, field)
    assert api.get("/reports/complaints?item_id=unknown").status_code == 404
