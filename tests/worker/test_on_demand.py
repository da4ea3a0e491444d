"""`inkstar rebuild` reports success only for a model with the settings that it was given."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from inkstar.errors import SetupError
from inkstar.settings import load_settings
from inkstar.store.lease import is_lease_held
from inkstar.worker.loop import Worker
from inkstar.worker.on_demand import rebuild_now
from tests.support.reviews import generate_reviews
from tests.support.servers import wait_until


@pytest.fixture
def api_with_worker(serve, database_url):
    api = serve(database_url=database_url, ratings="both", auto_rebuild=False)
    api.add_reviews(generate_reviews(20))
    worker = Worker(api.runtime.settings, api.runtime.database)
    with ThreadPoolExecutor(1) as executor:
        executor.submit(worker.run_until_stopped)
        try:
            with api.runtime.database.connect() as connection:
                wait_until(lambda: is_lease_held(connection))
            yield api
        finally:
            worker.stop()


def test_a_setting_that_the_running_worker_lacks_fails_the_command(api_with_worker, database_url, tmp_path):
    def run_rebuild(**overrides):
        settings = load_settings(_env_file=None, database_url=database_url, **overrides)
        return rebuild_now(settings, api_with_worker.runtime.database, lambda stage, progress: None)

    (tmp_path / "positive.txt").write_text("zebrawood\n")
    (tmp_path / "negative.txt").write_text("quillfeather\n")
    differences = {"preset": "paper", "ratings": "auto", "criteria_sets": "hotels-en", "lexicon": tmp_path}
    for name, value in differences.items():
        with pytest.raises(SetupError, match=f"was not built.*INKSTAR_{name.upper()}="):
            run_rebuild(**{name: value})
    assert run_rebuild()["status"] == "succeeded"
    assert run_rebuild(ratings="both", preset="default", criteria_scale="1-5")["status"] == "succeeded"
