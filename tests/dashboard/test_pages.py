"""The rendered HTML, without a browser."""

import html
import re
from urllib.parse import urljoin

import pytest

from inkstar.dashboard.routes import overview
from inkstar.data.recommendation_ids import encode_recommendation_id

HTML_HEADERS = {"Accept": "text/html"}
SPECIAL_IDS = ("a/b", "50%2F", "商品1", "a b?c#d&e", "{0}", "<xss>\"'")


def crawl_pages(client, language="en"):
    """Return the linked pages by URL. Of the links that differ only in their parameters' values, one is followed."""
    pages = {}
    visited_patterns = set()
    pending_urls = ["/"]
    while pending_urls:
        url = pending_urls.pop()
        if (pattern := re.sub(r"=[^&]*", "", url)) in visited_patterns:
            continue
        visited_patterns.add(pattern)
        pages[url] = response = client.get(url, headers={"Accept-Language": language})
        assert response.status_code == 200, url
        assert urljoin(url, re.search(r'<base href="(.*)">', response.text)[1]) == "/"
        assert not re.search(r'(href|src|action|data-url|data-source)="/', response.text), url
        links = [urljoin("/", html.unescape(link)) for link in re.findall(r'href="((?:ui|\.)/[^"#]*)"', response.text)]
        pending_urls += [link for link in links if "lang=" not in link and ("?" not in link or "?" not in url)]
    return pages


def test_every_link_works_and_no_text_becomes_markup(api):
    item = {"id": SPECIAL_IDS[0], "title": "<xss>", "categories": ["<xss>"], "description": "<xss>"}
    api.request_json("POST", "/items/batch", [item | {"attributes": {"a": "<xss>", "b": ["<xss>"]}}])
    api.add_reviews(
        {"id": name, "user_id": name, "item_id": SPECIAL_IDS[index % 3], "rating": index % 5 + 1, "title": "<xss>"}
        | {"text": "<xss>很好<xss>", "pros": "<xss>", "cons": "太差<xss>", "criteria": {"<xss>": 2}}
        for index, name in enumerate(SPECIAL_IDS)
    )
    api.add_reviews({"user_id": "u", "item_id": name, "text": "不错"} for name in SPECIAL_IDS[3:])
    pages_before_rebuild = crawl_pages(api, "zh")
    api.rebuild()
    for pages in (pages_before_rebuild, crawl_pages(api)):
        for kind in ("items", "users", "reviews"):
            markup = "".join(page.text for url, page in pages.items() if url.startswith(f"/ui/{kind}/"))
            headings = html.unescape("".join(re.findall(r"<h1>.*", markup)))
            assert all(name in headings for name in SPECIAL_IDS)
        for url, page in pages.items():
            assert not re.search(r"<xss|<style|\sstyle=|\son\w+=|<script(?![^>]* src=\"static/)", page.text), url
            policy = page.headers["content-security-policy"]
            assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy


@pytest.mark.parametrize("settings", [{}, {"preset": "paper", "rating_scale": "0-100", "timezone": "Asia/Shanghai"}])
def test_pages_render_with_no_reviews_and_with_sparse_ones(serve, sqlite_url, settings):
    client = serve(database_url=sqlite_url, **settings)
    assert "See what your reviews say" in crawl_pages(client)["/"].text
    client.add_reviews([{"user_id": "u", "item_id": "i", "created_at": "1900-01-01T00:00:00"}])
    crawl_pages(client)
    client.add_reviews(
        [{"user_id": "v", "item_id": "j", "text": "很好", "rating": 5, "created_at": "2200-12-31T23:59:59"}]
    )
    client.rebuild()
    client.request_json("POST", "/moderation", {"user_ids": ["u"]})
    assert "User hidden" in crawl_pages(client)["/ui/users/u"].text


def test_errors_are_rendered_as_pages(client, monkeypatch):
    monkeypatch.setattr(overview, "get_overview", lambda runtime, day_count: 1 / 0)
    expected_statuses = {
        "/ui/items/%3Cxss%3E": 404,
        "/ui/nothing": 404,
        "/ui/reviews?first=soon": 422,
        "/?days=7": 422,
        "/": 500,
    }
    for url, status in expected_statuses.items():
        page = client.get(url, headers=HTML_HEADERS)
        assert (page.status_code, page.headers["content-type"]) == (status, "text/html; charset=utf-8")
        assert "Go to the overview" in page.text and "<xss" not in page.text
        assert page.headers["x-request-id"] and page.headers["content-security-policy"]


def test_the_period_includes_the_last_local_day_in_the_list_and_the_download(serve, sqlite_url):
    client = serve(database_url=sqlite_url, timezone="Asia/Shanghai")
    times = ("2024-02-29T23:59", "2024-03-01T00:00", "2024-03-02T23:59", "2024-03-03T00:00")
    client.add_reviews(
        {"user_id": "u", "item_id": "i", "text": f"n{n}n", "created_at": time} for n, time in enumerate(times)
    )
    url = "/ui/reviews?contains=&polarity=&item_id=&user_id=&category=&hidden=&first=2024-03-01&last=2024-03-02"
    for response in (client.get(url), client.get(f"{url}&download=csv", follow_redirects=True)):
        assert re.findall(r"n\dn", re.sub("<.*?>", "", response.text)) == ["n2n", "n1n"]


@pytest.mark.parametrize(
    ("params", "expected_text"),
    [
        ({"user_id": " u "}, "2 reviews"),
        ({"category": "灯 "}, "1 review"),
        ({"user_id": "v"}, "No user has the id “v”"),
        ({"item_id": "Desk"}, "No item has the id or the title “Desk”"),
        ({"item_id": "lamp"}, "Several items match “lamp”"),
        ({"category": "书"}, "No item has the category “书”"),
    ],
)
def test_a_filter_is_resolved_or_its_failure_is_explained(client, params, expected_text):
    client.request_json(
        "POST", "/items/batch", [{"id": "a", "title": "Lamp", "categories": ["灯"]}, {"id": "b", "title": "Lamp"}]
    )
    client.add_reviews({"user_id": "u", "item_id": item_id} for item_id in "ab")
    assert expected_text in client.get("/ui/reviews", params=params).text


def test_an_item_with_a_negative_review_is_never_said_to_have_none(client):
    client.add_reviews([{"id": "r", "user_id": "u", "item_id": "m", "text": "周二到的"}])
    assert "No negative reviews" in client.get("/ui/items/m").text
    client.request_json("PUT", "/reviews/r/label", {"polarity": "negative"})
    page = client.get("/ui/items/m").text
    assert "No negative reviews" not in page
    assert "1 negative review" in page


def test_events_appear_in_the_click_report_and_on_the_users_page(client):
    client.request_json("PUT", "/items/m", {"title": "<xss>Lamp"})
    event = {"user_id": "silent", "item_id": "m", "recommendation_id": encode_recommendation_id("auto", "arm-b", 0)}
    event["created_at"] = "2024-03-01T12:00:00Z"
    client.request_json(
        "POST", "/events/batch", [event | {"type": name} for name in ["impression"] * 20 + ["click"] * 5]
    )
    report = client.get("/ui/clicks").text
    assert "arm-b" in report and "<b>25.0%</b>" in report
    assert "1 Mar 2024 – 1 Mar 2024" in client.get("/ui/clicks?first=2024-03-01&last=2024-03-01").text
    assert "arm-b" not in client.get("/ui/clicks?first=2024-03-02&last=2024-03-09").text

    first_page = client.get("/ui/users/silent").text
    second_page = client.get(re.search(r'rel="next" href="(.*?)"', first_page)[1]).text
    assert [page.count("from a recommendation") for page in (first_page, second_page)] == [15, 10]
    assert "&lt;xss&gt;Lamp" in first_page
    client.rebuild()
    assert "ui/users/silent" in client.get("/ui/users").text
    assert "trained on 5 events" in client.get("/").text


def test_every_count_opens_exactly_its_reviews(serve, sqlite_url):
    client = serve(database_url=sqlite_url, timezone="Asia/Shanghai")
    client.request_json("PUT", "/criteria/物流", {"words": ["物流", "快递"]})
    client.request_json("PUT", "/items/m0", {"categories": ["灯"]})
    texts = ["物流太慢了，很失望", "物流很快，质量很好", "屏幕很模糊，太差了"]
    client.add_reviews(
        {"id": f"r{n}", "user_id": f"u{n % 7}", "item_id": f"m{n % 2}", "text": texts[n % 3]}
        | {"created_at": f"2024-03-{1 + n % 14:02} 00:30"}
        for n in range(60)
    )
    client.rebuild()
    client.request_json("POST", "/moderation", {"review_ids": ["r0", "r12", "r13"]})
    report_urls = [f"/ui/complaints?group_by={name}" for name in ("tag", "criterion&category=灯", "item")]
    checked_urls = []
    for page_url in ("/?days=30", "/ui/items/m0", "/ui/users/u1", *report_urls):
        links = re.findall(r'href="(ui/reviews\?[^"]*hidden=false[^"]*)">[^<\d]*(\d+)', client.get(page_url).text)
        assert len(links) > 2, page_url
        for url, expected_count in dict(links).items():
            match = re.search(r'id="match-count"[^>]*>(\d+)', client.get(html.unescape(url)).raise_for_status().text)
            assert (match[1] if match else "0") == expected_count, url
            checked_urls.append(url)
    for parameter in ("tag=", "criterion_polarity=negative", "category=", "first=2024-03-08"):
        assert any(parameter in url for url in checked_urls), parameter


def test_similar_items_show_their_shared_terms(client):
    topics = ["telescope lens tripod", "saucepan lid handle", "guitar strings tuner", "tent poles canvas"]
    client.add_reviews(
        {"user_id": f"u{n}", "item_id": f"m{n % 8}", "text": f"Great {topics[n % 4]}", "rating": 5} for n in range(80)
    )
    client.rebuild()
    [nearest] = client.request_json("GET", "/items/m0/similar", n=1, explain=True)["items"]
    assert "telescope" in " ".join(nearest["shared_terms"])
    assert " · ".join(nearest["shared_terms"]) in client.get("/ui/items/m0").text
