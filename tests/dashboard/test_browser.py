"""The dashboard's pages in headless Chromium."""

import csv
import re
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support.nginx import run_nginx
from tests.support.postgres import find_free_port

expect = pytest.importorskip("playwright.sync_api").expect


@contextmanager
def run_https_proxy(directory, upstream_port):
    """Yield the base URL of an nginx with a self-signed certificate and the `location` block of docs/dashboard.md."""
    documentation = (Path(__file__).parents[2] / "docs/dashboard.md").read_text("utf-8")
    location = re.search(r"```nginx\n(.*?)```", documentation, re.DOTALL)[1].replace(":8000", f":{upstream_port}")
    command = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -subj /CN=localhost -keyout key -out cert"
    )
    subprocess.run(command.split(), cwd=directory, check=True, capture_output=True)
    port = find_free_port()
    directives = f"""
        listen 127.0.0.1:{port} ssl;
        ssl_certificate {directory}/cert;
        ssl_certificate_key {directory}/key;
        {location}
    """
    with run_nginx(directory / "nginx", upstream_port, directives):
        yield f"https://127.0.0.1:{port}/tools/inkstar/"


def download_csv(page):
    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").click()
    return list(csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines()))


def test_every_feature_works_behind_an_https_proxy_under_a_path(serve, sqlite_url, open_page, tmp_path):
    client = serve(database_url=sqlite_url, api_key="sesame")
    text = "<img src=x onerror=alert(1)>😀 很好吃"
    client.add_reviews(
        [{"id": "a/b'\"", "user_id": "u", "item_id": "i/1", "text": text}, {"user_id": "u", "item_id": "j"}]
    )
    with run_https_proxy(tmp_path, client.base_url.port) as base_url:
        page = open_page(base_url, "ui/reviews?item_id=i/1", expected_statuses=[401], ignore_https_errors=True)
        page.get_by_label("API key").fill("sesame")
        page.keyboard.press("Enter")
        expect(page.locator(".review-text")).to_have_text(text)
        [cookie] = page.context.cookies()
        assert (cookie["secure"], cookie["httpOnly"], cookie["path"]) == (True, True, "/tools/inkstar/")

        page.get_by_role("button", name="Negative").click()
        expect(page.get_by_role("button", name="Negative", pressed=True)).to_be_focused()
        page.get_by_role("button", name="Hide").click()
        expect(page.get_by_role("button", name="Unhide")).to_be_visible()
        [row] = download_csv(page)
        assert (row["text"], row["label"], row["hidden"].lower()) == (text, "negative", "true")
        page.get_by_role("link", name="i/1").click()
        expect(page.get_by_role("heading", level=1)).to_have_text("i/1")

        page.get_by_role("link", name="Upload").click()
        file = {"name": "a.csv", "mimeType": "text/csv", "buffer": b"user_id,item_id,text\nv,j,Good\n"}
        page.set_input_files("[type=file]", file)
        page.get_by_role("button", name="Import").click()
        page.get_by_role("link", name="See the overview").click()
        page.get_by_role("button", name="Rebuild now").click()
        expect(page.get_by_role("progressbar")).to_be_visible()

        page.get_by_role("link", name="API").click()
        page.get_by_text("/health/live").click()
        page.get_by_role("button", name="Try it out").click()
        with page.expect_response(f"{base_url}health/live") as response:
            page.get_by_role("button", name="Execute").click()
        assert response.value.ok

        page.goto("ui/try")
        page.get_by_role("button", name="Log out").click()
        expect(page.get_by_label("API key")).to_be_visible()
        page.goto("ui/items")
        expect(page.get_by_label("API key")).to_be_visible()


def test_moderation_updates_the_item_page_and_its_counts_open_their_reviews(serve, postgres_url, open_page):
    client = serve(database_url=postgres_url)
    texts = ["电池太差了，很失望", "屏幕很糟糕，非常失望", "做工非常好，很满意"]
    client.add_reviews(
        {"id": f"r{n}", "user_id": f"u{n}", "item_id": "m", "text": text, "created_at": f"2024-03-0{9 - n}"}
        for n, text in enumerate(texts)
    )
    client.rebuild()
    page = open_page(client.base_url, "ui/items/m")
    reviews = page.locator(".review")
    expect(page.locator(".stats")).to_contain_text("2 negative")
    reviews.nth(0).get_by_role("button", name="Hide").click()
    expect(page.locator(".stats")).to_contain_text("1 negative")
    expect(page.locator(".quote", has_text="电池")).to_have_count(0)
    expect(page.get_by_text("No negative reviews")).to_have_count(0)

    reviews.nth(2).get_by_role("button", name="Negative").click()
    expect(page.locator(".stats")).to_contain_text("2 negative")
    client.rebuild()
    reviews.nth(2).get_by_role("button", name="Negative").click()
    expect(reviews.nth(2)).to_contain_text("may change at the next rebuild")
    client.rebuild()
    page.reload()
    expect(reviews.nth(2)).not_to_contain_text("next rebuild")

    page.get_by_role("link", name="1 negative", exact=True).click()
    expect(page.locator("#match-count")).to_have_text("1 review")
    expect(page.locator(".review-text")).to_have_text([texts[1]])
    page.get_by_label("Visibility").select_option("Hidden")
    assert [row["id"] for row in download_csv(page)] == ["r0"]


def test_the_review_list_counts_its_matches_and_pages_both_ways(client, open_page):
    client.request_json("PUT", "/items/m7", {"title": "Blue Café"})
    client.add_reviews(
        {"user_id": "u", "item_id": "m7", "text": f"導演 n{n}", "created_at": 1_700_000_000 - n} for n in range(45)
    )
    client.add_reviews([{"user_id": "u", "item_id": "other", "text": "导演"}])
    page = open_page(client.base_url, "ui/reviews")
    page.get_by_label("Phrase").fill("导演 ")
    page.get_by_label("Item id or title").fill("blue cafe ")
    page.keyboard.press("Enter")
    expect(page.locator("#match-count")).to_have_text("45 reviews")
    for link, first_index in (("Next", 20), ("Next", 40), ("Previous", 20), ("Previous", 0)):
        page.get_by_role("link", name=link).click()
        expect(page.locator(".review-text").first).to_have_text(f"導演 n{first_index}")
    expect(page.get_by_role("link", name="Previous")).to_have_count(0)

    page.get_by_label("From").fill("2024-02-01")
    page.get_by_label("To", exact=True).fill("2024-01-01")
    page.get_by_role("button", name="Download CSV").click()
    expect(page.get_by_role("alert")).to_contain_text("“From” is after “To”")


def test_the_overview_is_provisional_until_a_rebuild_and_then_updates(client, open_page, clustered_reviews):
    page = open_page(client.base_url)
    client.add_reviews(clustered_reviews)
    expect(page.get_by_text("Provisional")).to_be_visible()
    page.get_by_role("button", name="Rebuild now").click()
    expect(page.locator("#toast")).to_contain_text("queued, but no worker is running")
    expect(page.get_by_role("progressbar")).to_be_visible()
    client.add_reviews([{"user_id": "late", "item_id": "cakes-0", "text": "太难吃了"}])
    client.rebuild()
    expect(page.get_by_role("progressbar")).to_have_count(0)
    expect(page.locator(".stats")).to_contain_text("25 users")
    expect(page.get_by_text("Provisional")).to_have_count(0)


def test_a_model_is_pinned_and_unpinned(client, open_page, clustered_reviews):
    client.add_reviews(clustered_reviews)
    client.rebuild()
    page = open_page(client.base_url, "ui/models")
    client.rebuild()
    serving_row = page.get_by_role("row").filter(has_text="Serving")
    expect(serving_row).to_contain_text("Model 2")
    page.get_by_role("row", name="Model 1").get_by_role("button", name="Pin").click()
    expect(serving_row).to_contain_text("Model 1")
    assert client.request_json("GET", "/model")["model_version"] == 1
    page.get_by_role("button", name="Unpin").click()
    expect(serving_row).to_contain_text("Model 2")
    assert client.request_json("GET", "/models")["pinned_version"] is None


def test_an_analyzed_text_shows_its_evidence_in_the_selected_language(client, open_page):
    page = open_page(client.base_url, "ui/try", locale="zh-CN")
    page.get_by_label("评论内容").fill("𠮷😀<i>，太差了")
    expect(page.locator("#prediction .badge").first).to_have_text("差评")
    expect(page.locator("mark.negative")).to_contain_text("差")
    expect(page.locator(".review-text")).to_have_text("𠮷😀<i>，太差了")
    page.get_by_role("link", name="English").click()
    page.get_by_role("link", name="Lexicon").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("Lexicon")


def test_no_page_is_wider_than_a_phone(client, open_page, clustered_reviews):
    name = "x" * 200
    client.add_reviews(
        [*clustered_reviews, {"id": name, "user_id": name, "item_id": name, "text": name, "criteria": {name: 3}}]
    )
    client.rebuild()
    page = open_page(client.base_url, viewport={"width": 360, "height": 700})
    menu_urls = [link.get_attribute("href") for link in page.locator(".sidebar nav a").all()]
    for url in (*menu_urls, *(f"ui/{kind}/{name}" for kind in ("reviews", "items", "users"))):
        page.goto(url)
        assert page.evaluate("document.documentElement.scrollWidth") == 360, url
