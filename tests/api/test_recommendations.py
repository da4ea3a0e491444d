import pytest

from tests.support.demo_data import generate_demo_items, generate_demo_reviews

METHODS = ("auto", "user", "item")
CATEGORY_BY_ITEM = {item["id"]: item["categories"][0] for item in generate_demo_items()}
REVIEWS = generate_demo_reviews(users=200)
REVIEWED_ITEMS = {review["item_id"] for review in REVIEWS if review["user_id"] == "u1"}


@pytest.fixture
def client(api):
    api.request_json("POST", "/items/batch", generate_demo_items())
    api.add_reviews(REVIEWS)
    api.rebuild()
    return api


def get_category_items(category):
    return [item for item in CATEGORY_BY_ITEM if CATEGORY_BY_ITEM[item] == category]


def test_lists_are_full_ordered_unseen_and_page_without_repeats(client):
    for method in METHODS:
        items = client.request_json("GET", "/users/u1/recommendations", method=method, n=1000)["items"]
        ids = [item["item_id"] for item in items]
        assert sorted(ids) == sorted(CATEGORY_BY_ITEM.keys() - REVIEWED_ITEMS)
        assert all(1 <= item["predicted_stars"] <= 5 and item["title"] for item in items)
        assert items[0]["source"] == "personal"
        assert [
            item
            for offset in range(0, 90, 7)
            for item in client.get_recommended_ids("u1", method=method, n=7, offset=offset)
        ] == ids
        filtered = client.get_recommended_ids("u1", method=method, n=5, category="日料", exclude=ids[:20])
        assert filtered == [item for item in ids[20:] if CATEGORY_BY_ITEM[item] == "日料"][:5]
        posted = client.request_json("POST", "/recommendations", {"user_id": "u1", "method": method, "n": 1000})
        assert posted["items"] == items
    assert client.get_recommended_ids("u1", category=["日料", "川菜"]) == []


def test_a_new_users_first_reviews_are_excluded_and_affect_the_next_request(client):
    assert {item["source"] for item in client.request_json("GET", "/users/new/recommendations")["items"]} == {"popular"}
    liked = {category: get_category_items(category)[:4] for category in CATEGORY_BY_ITEM.values()}
    client.add_reviews(
        {"user_id": category, "item_id": item, "text": "非常新鲜，强烈推荐"}
        for category in liked
        for item in liked[category]
    )
    for method in METHODS:
        recommended = [
            (category, item) for category in liked for item in client.get_recommended_ids(category, method=method)
        ]
        assert not any(item in liked[category] for category, item in recommended)
        # By chance, 8 of the 60 would be of the user's category.
        assert sum(CATEGORY_BY_ITEM[item] == category for category, item in recommended) >= 20


def test_a_deleted_or_moved_review_makes_its_item_recommendable(client):
    first, second = [review for review in REVIEWS if review["user_id"] == "u1"][:2]
    client.request_json("DELETE", f"/reviews/{first['id']}")
    client.add_reviews([second | {"user_id": "u2"}])
    assert {first["item_id"], second["item_id"]} <= set(client.get_recommended_ids("u1", n=1000))
    assert second["item_id"] not in client.get_recommended_ids("u2", n=1000)


def test_catalogue_changes_apply_to_the_next_request(client):
    for user in ("u1", "unknown"):
        hidden, deleted, moved = client.get_recommended_ids(user, n=3)
        client.request_json("PUT", f"/items/{hidden}", {"hidden": True})
        client.request_json("DELETE", f"/items/{deleted}")
        client.request_json("PUT", f"/items/{moved}", {"title": "新名字", "categories": [user]})
        client.request_json("PUT", f"/items/new-{user}", {"categories": [user]})
        assert not {hidden, deleted} & set(client.get_recommended_ids(user, n=1000))
        assert moved not in client.get_recommended_ids(user, n=1000, category=CATEGORY_BY_ITEM[moved])
        assert sorted(client.get_recommended_ids(user, category=user)) == [moved, f"new-{user}"]
        assert client.request_json("GET", "/reviews", item_id=deleted)["reviews"] == []


def test_a_visitor_is_served_from_likes_and_candidates_are_ranked(client):
    liked, disliked = get_category_items("火锅")[:3], get_category_items("西餐")[:3]
    response = client.request_json(
        "POST", "/recommendations", {"liked": [*liked, "unknown"], "disliked": disliked, "explain": True}
    )
    ids = [item["item_id"] for item in response["items"]]
    assert not set(ids) & {*liked, *disliked}
    assert sum(CATEGORY_BY_ITEM[item] == "火锅" for item in ids) > sum(CATEGORY_BY_ITEM[item] == "西餐" for item in ids)
    assert any(term.get("item_id") in liked for term in response["items"][0]["because"])
    ranked = client.request_json(
        "POST", "/recommendations", {"liked": liked, "disliked": disliked, "candidates": ids[5::-1]}
    )
    assert [item["item_id"] for item in ranked["items"]] == ids[:6]
    assert client.request_json("POST", "/recommendations", {"candidates": []})["items"] == []


def test_contributions_sum_to_the_score_and_cite_the_users_own_reviews(client):
    items_by_review = {review["id"]: review["item_id"] for review in REVIEWS if review["user_id"] == "u1"}
    for method in METHODS:
        items = client.request_json("GET", "/users/u1/recommendations", method=method, explain=True, offset=2)["items"]
        assert [item["item_id"] for item in items] == client.get_recommended_ids("u1", method=method, offset=2)
        for item in items:
            assert sum(term["weight"] for term in item["because"]) == pytest.approx(item["score"], abs=1e-3)
            assert all(
                items_by_review[term["review_id"]] == term["item_id"] for term in item["because"] if "review_id" in term
            )
        assert any("review_id" in term or "users" in term for term in items[0]["because"])


def test_preferring_a_criterion_boosts_items_that_are_strong_on_it(client):
    def sum_service_ratings(**params):
        summaries = [
            client.request_json("GET", f"/items/{item}/summary") for item in client.get_recommended_ids("u1", **params)
        ]
        return sum(summary["criteria"]["服务"]["stars"] for summary in summaries)

    assert sum_service_ratings(prefer="服务") > sum_service_ratings()
    unknown = client.get("/users/u1/recommendations", params={"prefer": "速度"})
    assert (unknown.status_code, unknown.json()["errors"][0]["field"]) == (422, "prefer")


def test_similar_items_share_a_category_and_cover_an_item_without_reviews(client):
    item = get_category_items("日料")[0]
    similar = [entry["item_id"] for entry in client.request_json("GET", f"/items/{item}/similar", n=5)["items"]]
    assert item not in similar
    assert sum(CATEGORY_BY_ITEM[other] == "日料" for other in similar) >= 3
    client.request_json("PUT", "/items/fresh", {"title": "新开的寿司屋", "categories": ["日料"]})
    client.rebuild()
    assert CATEGORY_BY_ITEM[client.request_json("GET", "/items/fresh/similar")["items"][0]["item_id"]] == "日料"
    assert client.get("/items/none/similar").status_code == 404


def test_an_erased_user_is_removed_from_profiles_neighbours_and_replies(client):
    profile = client.request_json("GET", "/users/u1")
    assert profile["reviews"] == sum(profile["polarities"].values()) == 10
    assert {entry["item_id"] for entry in profile["liked"] + profile["disliked"]} <= REVIEWED_ITEMS
    assert profile["criteria"]
    neighbour = client.request_json("GET", "/users/u1/similar")["users"][0]["user_id"]
    client.add_reviews([{"id": "reply", "user_id": "u1", "item_id": "i1", "text": "同意", "reply_to": neighbour}])
    client.request_json("DELETE", f"/users/{neighbour}")
    neighbours = [user["user_id"] for user in client.request_json("GET", "/users/u1/similar")["users"]]
    assert len(neighbours) == 10
    assert not {"u1", neighbour} & set(neighbours)
    assert client.get(f"/users/{neighbour}").status_code == 404
    assert client.request_json("GET", "/reviews", user_id=neighbour)["reviews"] == []
    assert client.request_json("GET", "/reviews/reply")["reply_to"] == "[erased]"


def test_an_invalid_parameter_is_named_in_the_error(serve, sqlite_url):
    api = serve(database_url=sqlite_url)
    for name, value in [
        ("n", 0),
        ("n", 1001),
        ("n", "x"),
        ("offset", -1),
        ("method", "best"),
        ("category", ""),
        ("diversity", 2),
        ("diversity", "nan"),
        ("exclude_seen", "some"),
        ("variant", "x" * 65),
    ]:
        response = api.get("/users/u/recommendations", params={name: value})
        assert response.status_code == 422
        assert response.json()["errors"][0]["field"].startswith(name)
    assert api.get("/users/%FF/recommendations").json()["errors"][0]["field"] == "user_id"


def test_diversity_spreads_a_list_over_categories_and_pages_consistently(client):
    body = {"liked": get_category_items("火锅")[:4], "explain": True}

    def recommend_items(**fields):
        return client.request_json("POST", "/recommendations", body | fields)["items"]

    def count_categories(items):
        return len({CATEGORY_BY_ITEM[item["item_id"]] for item in items})

    diverse_items = recommend_items(diversity=1)
    assert count_categories(diverse_items) > count_categories(recommend_items())
    assert recommend_items(diversity=1, n=3, offset=4) == diverse_items[4:7]
    for item in diverse_items:
        assert sum(term["weight"] for term in item["because"]) == pytest.approx(item["score"], abs=1e-3)


def test_shared_terms_occur_in_both_items_and_never_come_from_a_hidden_review(client):
    def read_item_text(item_id):
        reviews = client.request_json("GET", "/reviews", item_id=item_id, limit=1000)["reviews"]
        return " ".join(
            [client.request_json("GET", f"/items/{item_id}")["title"], *(review["text"] for review in reviews)]
        ).lower()

    item_id = get_category_items("日料")[0]
    path = f"/items/{item_id}/similar"
    assert "shared_terms" not in client.request_json("GET", path)["items"][0]
    for item in client.request_json("GET", path, n=3, offset=1, explain=True)["items"]:
        assert item["shared_terms"]
        for text in map(read_item_text, (item_id, item["item_id"])):
            assert all(term.lower() in text for term in item["shared_terms"])

    review_ids = [review["id"] for review in REVIEWS if review["item_id"] == item_id]
    client.request_json("POST", "/moderation", {"review_ids": review_ids})
    title = client.request_json("GET", f"/items/{item_id}")["title"]
    assert all(
        term in title
        for item in client.request_json("GET", path, explain=True)["items"]
        for term in item["shared_terms"]
    )
