EMPTY_FIELDS = {"description": None, "attributes": {}, "published_at": None}


def test_an_item_can_be_put_read_back_and_deleted(api):
    fields = {"title": "霸王别姬", "categories": ["电影", "剧情"], "hidden": False, "description": "两个京剧演员的半生"}
    fields |= {
        "attributes": {"price": 59.5, "in_stock": True, "region": ["华东"]},
        "published_at": "1993-01-01T00:00:00Z",
    }
    assert api.put("/items/m7", json=fields).status_code == 201
    assert api.request_json("GET", "/items/m7") == {"id": "m7", **fields}
    assert api.put("/items/m7", json=api.request_json("GET", "/items/m7")).status_code == 200
    assert api.put("/items/m7", json={"id": "m8"}).status_code == 422
    api.request_json("DELETE", "/items/m7")
    assert api.get("/items/m7").status_code == api.delete("/items/m7").status_code == 404
    api.add_reviews([{"user_id": "u", "item_id": "m7"}])
    assert api.request_json("GET", "/items/m7")["title"] is None
    assert api.get_recommended_ids("unknown") == ["m7"]


def test_the_listing_pages_and_filters(api):
    api.request_json(
        "POST", "/items/batch", [{"id": n, "categories": [f"c{n % 2}"], "hidden": n == 2} for n in range(7)]
    )
    api.request_json("DELETE", "/items/4")
    first_page = api.request_json("GET", "/items", category="c0", limit=2)
    second_page = api.request_json("GET", "/items", category="c0", limit=2, cursor=first_page["next_cursor"])
    assert [item["id"] for item in first_page["items"] + second_page["items"]] == ["0", "2", "6"]
    assert second_page["next_cursor"] is None


def test_an_item_with_many_reviews_is_deleted_in_chunks(api, monkeypatch):
    monkeypatch.setattr("inkstar.service.items.DELETE_CHUNK_ROWS", 3)
    api.add_reviews({"id": n, "user_id": n, "item_id": "kept" if n == 0 else "deleted"} for n in range(11))
    api.request_json("DELETE", "/items/deleted")
    assert [review["id"] for review in api.request_json("GET", "/reviews")["reviews"]] == ["0"]


def test_a_summary_counts_only_the_reviews_that_rate_or_mention_a_criterion(api):
    texts = {"a": "屏幕清晰，但是信号很差", "b": "屏幕非常漂亮", "c": "周二到的"}
    api.add_reviews({"id": name, "user_id": name, "item_id": "phone", "text": text} for name, text in texts.items())
    api.add_reviews([{"id": "d", "user_id": "d", "item_id": "phone", "rating": 2, "criteria": {"电池": 2}}])
    api.rebuild()
    for name in ("屏幕", "信号", "相机"):
        assert api.put(f"/criteria/{name}", json={"words": [name]}).status_code == 201
    for _ in ("before the rebuild", "after the rebuild"):
        summary = api.request_json("GET", "/items/phone/summary")
        screen, signal, battery = (summary["criteria"][name] for name in ("屏幕", "信号", "电池"))
        assert (summary["reviews"], summary["real_stars"], len(summary["criteria"])) == (4, 2, 3)
        assert (screen["mentioned"], signal["mentioned"], battery["rated"], battery["stars"]) == (2, 1, 1, 2)
        assert screen["stars"] > 3
        assert (signal["stars"], signal["positive"], signal["negative"]) == (None, 0, 1)
        assert api.request_json("GET", "/users/a")["criteria"].keys() == {"屏幕", "信号"}
        assert "信号很差" in signal["complaints"][0]["text"]
        for quote in screen["praise"] + signal["complaints"] + summary["praise"]:
            assert texts[quote["review_id"]][quote["start"] : quote["end"]] == quote["text"]
        api.rebuild()
    api.request_json("DELETE", "/reviews/a")
    api.request_json("DELETE", "/criteria/屏幕")
    assert list(api.request_json("GET", "/items/phone/summary")["criteria"]) == ["电池"]
    assert api.delete("/criteria/屏幕").status_code == 404


def test_a_built_in_set_rates_what_a_text_mentions_and_nothing_else(serve, sqlite_url):
    api = serve(database_url=sqlite_url, criteria_sets="restaurants-zh")
    [result] = api.request_json("POST", "/sentiment", {"texts": ["服务员很热情"], "criteria": True})["results"]
    assert list(result["criteria"]) == ["服务"]
    assert result["criteria"]["服务"]["stars"] > 3
    assert "服务" in [criterion["name"] for criterion in api.request_json("GET", "/criteria")["criteria"]]


def test_patch_changes_only_the_fields_that_are_sent(api):
    expected = api.request_json("PUT", "/items/m7", {"title": "霸王别姬", "categories": ["电影"]})
    for patch in ({"hidden": True}, {}, {"categories": ["剧情"]}, {"hidden": False}, {"title": None, "id": "m7"}):
        expected |= patch
        assert api.request_json("PATCH", "/items/m7", patch) == api.request_json("GET", "/items/m7") == expected
        assert api.get_recommended_ids("unknown") == ([] if expected["hidden"] else ["m7"])
    for patch in ({"hidden": None}, {"categories": None}, {"id": "m8"}, {"titel": "x"}):
        assert api.patch("/items/m7", json=patch).json()["errors"][0]["field"] in patch
    assert api.patch("/items/m8", json={"hidden": True}).status_code == 404
    assert api.request_json("GET", "/items")["items"] == [expected]


def test_a_patch_batch_applies_in_order_and_is_atomic(api):
    api.request_json(
        "POST", "/items/batch", [{"id": item_id, "title": "old", "categories": ["c"]} for item_id in ("batch", 2)]
    )
    response = api.patch("/items/batch", json=[{"id": 2, "hidden": True}, {"id": "missing"}])
    assert (response.status_code, response.json()["errors"][0]["field"]) == (422, "[1].id")
    patches = [{"id": "batch", "hidden": True}, {"id": 2, "title": "old"}, {"id": "batch", "title": "new"}]
    assert api.request_json("PATCH", "/items/batch", patches) == {"created": 0, "replaced": 1, "unchanged": 1}
    assert api.request_json("GET", "/items")["items"] == [
        {"id": "batch", "title": "new", "categories": ["c"], "hidden": True} | EMPTY_FIELDS,
        {"id": "2", "title": "old", "categories": ["c"], "hidden": False} | EMPTY_FIELDS,
    ]


def test_patch_schemas_have_no_defaults_for_a_generated_client_to_send(serve, sqlite_url):
    schemas = serve(database_url=sqlite_url).request_json("GET", "/openapi.json")["components"]["schemas"]
    for name in ("BatchItemPatchRequest", "ItemPatchRequest"):
        assert not any("default" in field_schema for field_schema in schemas[name]["properties"].values())
