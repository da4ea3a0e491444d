"""The upload page in headless Chromium."""

import csv
import re

import pytest

expect = pytest.importorskip("playwright.sync_api").expect
UNMAPPED_CSV = "a,b,text\n007,m1,{text}\n"


def choose_file(page, text, name="评论.csv", encoding="utf-8"):
    page.set_input_files("[type=file]", {"name": name, "mimeType": "text/csv", "buffer": text.encode(encoding)})


def map_id_columns(page):
    page.select_option("#column-user_id", label="a")
    expect(page.locator(".sample th").first).to_contain_text("→")
    page.select_option("#column-item_id", label="b")
    expect(page.locator("#import")).to_be_enabled()


def list_texts(client):
    return [review["text"] for review in client.request_json("GET", "/reviews")["reviews"]]


def test_an_upload_leads_to_explained_recommendations(launch, sqlite_url, open_page, clustered_reviews):
    client = launch("serve", database_url=sqlite_url).wait_until_ready().api
    page = open_page(client.base_url)
    page.get_by_role("link", name="Upload reviews").click()
    rows = [",".join(review.values()) for review in clustered_reviews]
    choose_file(page, "\n".join(["用户ID,商品ID,评论内容,评论时间", *rows]), encoding="gbk")
    expect(page.get_by_role("heading", name="72 rows are ready")).to_be_visible()
    expect(page.locator(".sample")).to_contain_text("味道不错，值得推荐")
    assert list_texts(client) == []
    page.get_by_role("button", name="Import").click()
    expect(page.get_by_role("heading", name="Imported")).to_be_visible()
    expect(page.locator("#outcome")).to_contain_text("72 new")

    page.get_by_role("link", name="See the overview").click()
    expect(page.locator(".stats")).to_contain_text("24 users · 10 items")
    expect(page.locator("[data-region=rebuilds]")).to_contain_text(re.compile(r"Model \d+\s+· up to date"))

    page.get_by_role("link", name="Users").click()
    page.get_by_role("searchbox").fill("NOODLES-fan-0")
    page.keyboard.press("Enter")
    expect(page.locator(".results tbody tr")).to_have_count(1)
    page.get_by_role("link", name="noodles-fan-0").click()
    lists = page.locator(".recommendations")
    expect(lists).to_have_count(3)
    for index, method in enumerate(("auto", "user", "item")):
        item_ids = lists.nth(index).locator("b").all_inner_texts()
        assert item_ids == client.get_recommended_ids("noodles-fan-0", method=method, n=6)
        assert set(item_ids[:2]) == {"noodles-3", "noodles-4"}
    expect(lists.nth(2).locator(".explanation").first).to_contain_text(re.compile("Reviewed noodles-[012]"))
    expect(lists.nth(1).locator(".explanation").first).to_contain_text("like-minded user")


def test_a_rejected_file_is_imported_after_mapping_its_columns(client, open_page):
    page = open_page(client.base_url, "ui/upload", expected_statuses=[422])
    choose_file(page, "who,said,rating,comfort\n007,Lovely,5,4\n008,Awful,nine,1\n")
    expect(page.get_by_role("alert")).to_contain_text("[Columns › User id]")
    page.select_option("#column-user_id", label="who")
    expect(page.get_by_role("alert")).to_contain_text("no column contains “Item id”")
    page.fill("#set-item_id", "a/b")
    page.keyboard.press("Tab")
    expect(page.get_by_role("alert")).to_contain_text("Row 3, column “rating”")
    page.check("#skip-bad")
    expect(page.locator("#outcome")).to_contain_text("1 bad row is left out")
    page.select_option("#column-text", label="said")
    expect(page.locator("#column-text option").first).to_have_text("Automatic")
    page.get_by_role("checkbox", name="comfort").check()
    expect(page.locator(".sample")).to_contain_text("→ criteria.comfort")
    page.get_by_role("button", name="Import").click()
    expect(page.get_by_role("heading", name="Imported")).to_be_visible()
    [review] = client.request_json("GET", "/reviews")["reviews"]
    fields = [review[name] for name in ("user_id", "item_id", "text", "rating", "criteria")]
    assert fields == ["007", "a/b", "Lovely", 5, {"comfort": 4}]


def test_bad_rows_have_chinese_messages_spreadsheet_row_numbers_and_a_download(client, open_page):
    page = open_page(client.base_url, "ui/upload", expected_statuses=[422], locale="zh-CN")
    good_rows = 'u1,m,"第一行\n第二行\n第三行",5\nu2,m,不错,4\n'
    choose_file(page, "用户ID,商品ID,评论内容,评分\n" + good_rows + "".join(f"x{n},m,好,很多\n" for n in range(150)))
    alert = page.get_by_role("alert")
    expect(alert.locator("li").first).to_have_text("第 4 行，“评分”列 “很多”不是评分，请填写 4 或 4.5 这样的数字")
    assert not re.search("[a-zA-Z]", alert.inner_text())
    with page.expect_download() as download:
        page.get_by_role("button", name="下载有误的行").click()
    rows = list(csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines()))
    assert [row["用户ID"] for row in rows] == [f"x{n}" for n in range(150)]


def test_the_mapping_survives_the_file_dialog_a_language_switch_and_overwrite(client, open_page):
    client.post("/imports?column=user_id=a&column=item_id=b&column=id=b", content=UNMAPPED_CSV.format(text="old"))
    page = open_page(client.base_url, "ui/upload", expected_statuses=[422])
    choose_file(page, UNMAPPED_CSV.format(text="new"))
    map_id_columns(page)
    page.select_option("#column-id", label="b")
    expect(page.locator("#preview-counts")).to_contain_text("0 new, 1 changed, 0 unchanged")
    with page.expect_file_chooser() as dialog:
        page.locator("[type=file]").click()
    dialog.value.set_files([])
    page.get_by_text("Options", exact=True).click()
    page.fill("[name=timezone]", "Asia/Tokyo")
    page.get_by_role("link", name="中文").click()
    expect(page.get_by_role("heading", name="1 行可以导入")).to_be_visible()
    expect(page.locator("#column-user_id")).to_have_value("user_id=a")
    expect(page.locator("[name=timezone]")).to_have_value("Asia/Tokyo")
    page.locator("#import").click()
    expect(page.get_by_role("heading", name="导入完成")).to_be_visible()
    assert list_texts(client) == ["old"]

    page.check("[name=overwrite]")
    expect(page.locator("#outcome")).to_contain_text("将更新 1 条")
    page.locator("#import").click()
    expect(page.locator("#outcome")).to_contain_text("已更新 1 条")
    assert list_texts(client) == ["new"]


def test_options_do_not_carry_over_to_the_next_file_and_an_import_can_be_undone(client, open_page):
    page = open_page(client.base_url, "ui/upload")
    page.get_by_text("Options", exact=True).click()
    page.select_option("[name=kind]", "items")
    for text in ("item_id,title\nm1,Lamp\n", "user_id,item_id,text\nu1,m1,很亮\n"):
        choose_file(page, text)
        page.locator("#import").click()
        expect(page.get_by_role("heading", name="Imported")).to_be_visible()
    assert list_texts(client) == ["很亮"]

    history = page.locator("[data-region=imports] li")
    expect(history).to_have_count(2)
    page.once("dialog", lambda dialog: dialog.dismiss())
    history.first.get_by_role("button", name="Undo").click()
    assert list_texts(client) == ["很亮"]
    page.once("dialog", lambda dialog: dialog.accept())
    history.first.get_by_role("button", name="Undo").click()
    expect(history.first).to_contain_text("Undone")
    assert list_texts(client) == []
    assert client.request_json("GET", "/items/m1")["title"] == "Lamp"


def test_the_controls_are_disabled_during_an_import_and_its_result_is_shown(client, open_page):
    page = open_page(client.base_url, "ui/upload")
    choose_file(page, "user_id,item_id,text\nu1,m1,很亮\n")
    paused_routes = []
    page.route("**/imports?dry_run=false", lambda route: paused_routes.append(route))
    page.locator("#import").click()
    for selector in ("[name=overwrite]", "[type=file]", "#column-text"):
        expect(page.locator(selector)).to_be_disabled()
    page.get_by_role("link", name="中文").click()
    expect(page.get_by_role("heading", name="1 行可以导入")).to_be_visible()
    expect(page.locator("#import")).to_be_disabled()
    paused_routes[0].continue_()
    expect(page.get_by_role("heading", name="导入完成")).to_be_visible()
    expect(page.locator("[name=overwrite]")).to_be_enabled()
