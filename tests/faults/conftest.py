import pytest

from tests.support.reviews import generate_reviews
from tests.support.soak import SOAK


@pytest.fixture
def seeded_client(serve, database_url):
    """A server in this process, with 300 reviews and model 1."""
    api = serve(database_url=database_url, lease_seconds=2)
    api.add_reviews(generate_reviews(300))
    api.rebuild()
    return api


@pytest.fixture
def report_metrics(request, capsys):
    """Print what a long run measured."""

    def print_metrics(**metrics):
        if SOAK:
            with capsys.disabled():
                print(f"\n{request.node.name}:", ", ".join(f"{name} {value}" for name, value in metrics.items()))

    return print_metrics
