"""The OpenAPI document is complete enough to generate a documented client from."""

import re

import pytest

from inkstar.server import create_app
from inkstar.settings import load_settings


@pytest.fixture(scope="module")
def document():
    return create_app(load_settings(_env_file=None)).openapi()


@pytest.fixture(scope="module")
def operations(document):
    return [operation for path_item in document["paths"].values() for operation in path_item.values()]


def test_every_property_has_a_description(document):
    undocumented = [
        f"{schema_name}.{name}"
        for schema_name, schema in document["components"]["schemas"].items()
        for name, field in schema.get("properties", {}).items()
        if not field.get("description")
    ]
    assert undocumented == []


def test_every_parameter_has_a_description(operations):
    undocumented = [
        f"{operation['operationId']}({parameter['name']})"
        for operation in operations
        for parameter in operation.get("parameters", ())
        if not parameter.get("description")
    ]
    assert undocumented == []


def test_operation_ids_are_unique_and_have_a_verb_and_a_noun(operations):
    operation_ids = [operation["operationId"] for operation in operations]
    assert len(set(operation_ids)) == len(operation_ids)
    assert [name for name in operation_ids if not re.fullmatch(r"[a-z]+(_[a-z]+)+", name)] == []


def test_request_defaults_are_in_the_descriptions(document):
    count_field = document["components"]["schemas"]["RecommendationRequest"]["properties"]["n"]
    assert "default" not in count_field
    assert count_field["description"].endswith("(default: `10`)")


def test_dashboard_pages_are_not_listed(document):
    assert [path for path in document["paths"] if path == "/" or path.startswith("/ui")] == []
