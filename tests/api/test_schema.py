"""Schemathesis finds no 5xx and no departure from the OpenAPI document."""

import os
import subprocess
import sys

from tests.support.reviews import generate_reviews
from tests.support.soak import select_count

KEY = "the-api-key"
CHECKS = (
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_headers_conformance",
    "response_schema_conformance",
)
# Most ids in paths then name an existing record, so that successful responses are checked too.
KNOWN_IDS = """
[dictionaries.users]
values = ["u1", "u2", "u3", "u4", "u5"]
[dictionaries.items]
values = ["m1", "m2", "m3", "m4", "m5"]
[dictionaries.reviews]
values = ["r0", "r1", "r2", "r3", "r4"]
[parameters]
"path.user_id" = { dictionary = "users", probability = 0.6 }
"path.item_id" = { dictionary = "items", probability = 0.6 }
"path.review_id" = { dictionary = "reviews", probability = 0.6 }
"""


def test_responses_conform_to_the_document(serve, database_url, tmp_path):
    api = serve(database_url=database_url, api_key=KEY)
    api.add_reviews(generate_reviews(300))
    api.rebuild()
    (tmp_path / "schemathesis.toml").write_text(KNOWN_IDS)
    # The boundary values of the coverage phase are the same each time, so the short form sends them to one database.
    phases = select_count(
        "examples,fuzzing" if database_url.startswith("sqlite") else "coverage", "examples,coverage,fuzzing"
    )
    options = {
        "checks": ",".join(CHECKS),
        "phases": phases,
        "max-examples": select_count(8, 40),
        "header": f"X-API-Key: {KEY}",
        "seed": 1,
        "max-redirects": 0,
        "request-timeout": 120,
        "generation-database": "none",
        "suppress-health-check": "all",
    }
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{api.base_url}/openapi.json"]
    command += [f"--{name}={value}" for name, value in options.items()]
    result = subprocess.run(command, cwd=tmp_path, env=os.environ | {"NO_PROXY": "*"}, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    print(result.stdout.partition("Test cases:")[2].strip())
    assert "generated" in result.stdout
