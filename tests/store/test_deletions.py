def test_import_restores_deleted_reviews_and_erased_users_only_with_overwrite(api):
    api.add_reviews({"id": f"r{n}", "user_id": f"u{n}", "item_id": "i", "text": "很好"} for n in range(3))
    export = api.get("/export").content

    def import_and_list_ids(**options):
        assert api.post("/imports", content=export, params=options).is_success
        return sorted(review["id"] for review in api.request_json("GET", "/reviews")["reviews"])

    for _ in range(2):
        api.request_json("DELETE", "/reviews/r0")
        api.request_json("DELETE", "/users/u1")
        assert import_and_list_ids() == ["r2"]
        assert api.get("/users/u1").status_code == 404
        assert import_and_list_ids(overwrite=True) == ["r0", "r1", "r2"]


def test_deleted_review_without_an_id_is_not_imported_under_another_date(api):
    undated = {"user_id": "u", "item_id": "undated", "text": "很好"}
    dated = {"user_id": "u", "item_id": "dated", "text": "很好", "created_at": "2024-03-15T08:00:00Z"}
    rating = {"user_id": "u", "item_id": "rating", "rating": 5, "created_at": "2024-03-15T08:00:00Z"}
    for review_id in api.add_reviews([undated, dated, rating])["ids"]:
        api.request_json("DELETE", f"/reviews/{review_id}")
    content = "user_id,item_id,text,rating,created_at\n"
    content += "u,undated,很好,,2024-03-15\nu,dated,很好,,2024-03-16\nu,rating,,5,2025-01-01\n"
    api.post("/imports", content=content).raise_for_status()
    assert [review["item_id"] for review in api.request_json("GET", "/reviews")["reviews"]] == ["rating"]
