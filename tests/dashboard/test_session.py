import pytest

from tests.support.inspection import execute_sql, fetch_rows

HTML_HEADERS = {"Accept": "text/html"}
PAGES = ("/", "/ui/reviews", "/ui/items", "/ui/users", "/ui/try", "/ui/lexicon", "/ui/upload", "/ui/rebuilds")


@pytest.fixture
def anonymous_client(serve, sqlite_url):
    api = serve(database_url=sqlite_url, api_key="sesame", read_key="peek")
    api.add_reviews([{"user_id": "u", "item_id": "i", "text": "a secret"}])
    del api.headers["Authorization"]
    return api


def log_in(api, key="sesame", next_url="./", **headers):
    return api.post("/ui/login", data={"key": key, "next_url": next_url}, headers=headers)


def test_without_a_session_a_browser_gets_the_login_and_a_program_a_problem(anonymous_client):
    for path in (*PAGES, "/ui/users/u", "/ui/unknown"):
        page = anonymous_client.get(path, headers=HTML_HEADERS)
        assert (page.status_code, 'type="password"' in page.text, "secret" in page.text) == (401, True, False)
        assert anonymous_client.get(path).json()["status"] == 401
        assert anonymous_client.get(path, headers={"X-API-Key": "peek"}).status_code == 403
    assert anonymous_client.get("/reviews", headers=HTML_HEADERS).json()["status"] == 401


@pytest.mark.parametrize("key", ["", "wrong-guess", "peek", "密钥错了"])
def test_only_the_api_key_logs_in(anonymous_client, key):
    response = log_in(anonymous_client, key)
    assert (response.status_code, "set-cookie" in response.headers) == (401, False)
    assert "not the API key" in response.text


def test_the_cookie_is_protected_and_does_not_contain_the_key(anonymous_client):
    cookie = log_in(anonymous_client, " sesame ").headers["set-cookie"]
    assert "HttpOnly" in cookie and "SameSite=strict" in cookie
    assert "sesame" not in cookie and "Secure" not in cookie
    assert all(anonymous_client.get(path).status_code == 200 for path in PAGES)
    assert anonymous_client.post("/rebuilds", headers={"Origin": "https://other.example"}).status_code == 403
    anonymous_client.post("/ui/logout")
    assert anonymous_client.get("/").status_code == 401
    assert "Secure" in log_in(anonymous_client, Origin="https://reviews.example").headers["set-cookie"]


def test_the_login_redirects_only_to_the_dashboard(anonymous_client):
    for url in ("./?days=30", "ui/items/a%2Fb", "ui/reviews?contains=%E5%A5%BD"):
        assert log_in(anonymous_client, next_url=url).headers["location"] == "../" + url.removeprefix("./")
    other_urls = (
        "//other.example",
        "https://other.example",
        "/\\other.example",
        "ui/../..//x",
        "./?\r\nX: y",
        "export",
    )
    for url in other_urls:
        assert log_in(anonymous_client, next_url=url).headers["location"] == "../"


def test_with_no_key_there_is_nothing_to_log_in_to(client):
    assert client.get("/ui/login").headers["location"] == "../"
    assert "ui/logout" not in client.get("/").text


def test_logout_revokes_only_that_session_on_every_replica(serve, database_url):
    replicas = [serve(database_url=database_url, api_key="sesame") for _ in range(2)]
    cookies = [{"Cookie": log_in(replicas[0]).headers["set-cookie"].partition(";")[0]} for _ in range(2)]
    for replica in replicas:
        del replica.headers["Authorization"]
        assert replica.get("/export", headers=cookies[0]).status_code == 200

    assert replicas[0].post("/ui/logout", headers=cookies[0]).status_code == 303
    for replica in replicas:
        assert replica.get("/export", headers=cookies[0]).status_code == 401
        assert replica.post("/rebuilds", headers=cookies[0]).status_code == 401
        assert 'type="password"' in replica.get("/", headers=cookies[0] | HTML_HEADERS).text
        assert replica.get("/items", headers=cookies[1]).status_code == 200
    # The key authenticates a repeated logout, whose session is already recorded.
    assert replicas[1].post("/ui/logout", headers=cookies[0] | {"X-API-Key": "sesame"}).status_code == 303


def test_logout_deletes_expired_revocations(serve, database_url):
    api = serve(database_url=database_url, api_key="sesame")
    execute_sql(database_url, "INSERT INTO inkstar_revoked_sessions VALUES (1, 1)")
    for _ in range(2):
        log_in(api)
        api.post("/ui/logout")
    digests = fetch_rows(database_url, "SELECT digest FROM inkstar_revoked_sessions")
    assert len(digests) == 2
    assert (1,) not in digests
