import shutil

import pytest

# Without these, Chromium contacts Google's servers.
CHROMIUM_ARGUMENTS = (
    "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
    "--disable-component-update", "--disable-sync",
)  # fmt: skip


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not on PATH")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_ARGUMENTS)


@pytest.fixture
def open_page(browser):
    """Open a path below `base_url` in a new tab. The test fails on a console error or a request outside `base_url`.

    The browser logs each 4xx response as an error; `expected_statuses` are those that the test causes.
    """
    errors = []
    contexts = []

    def create_page(base_url, path="", expected_statuses=(), **options):
        base_url = str(base_url).rstrip("/") + "/"
        contexts.append(browser.new_context(base_url=base_url, **({"locale": "en-GB"} | options)))
        page = contexts[-1].new_page()

        def check_console_message(message):
            is_expected = any(f"responded with a status of {status}" in message.text for status in expected_statuses)
            if message.type in ("error", "warning") and not is_expected:
                errors.append(message.text)

        def check_request(request):
            if not request.url.startswith((base_url, "data:", "blob:")):
                errors.append(f"a request outside {base_url}: {request.url}")

        page.on("console", check_console_message)
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("request", check_request)
        page.goto(path or "./")
        return page

    yield create_page
    for context in contexts:
        context.close()
    assert errors == []


@pytest.fixture
def client(serve, sqlite_url):
    return serve(database_url=sqlite_url)


@pytest.fixture
def clustered_reviews():
    """Half of the users like noodles and half like cakes. Each has reviewed three of five such items."""
    return [
        {
            "user_id": f"{cluster}-fan-{user}",
            "item_id": f"{cluster}-{(user + index) % 5}",
            "text": "非常好吃，很满意" if index else "味道不错，值得推荐",
            "created_at": f"2024-03-{user + 1:02d} 12:0{index}",
        }
        for cluster in ("noodles", "cakes")
        for user in range(12)
        for index in range(3)
    ]
