import random
import sys
from datetime import UTC

from inkstar.data.items import Item
from inkstar.runtime.catalogue import Catalogue
from inkstar.store.items import ItemRow


def test_a_reader_finds_consistent_keys_at_every_line_of_an_update():
    catalogue = Catalogue()
    catalogue.apply_changes([ItemRow(0, "old", None, ["c"], False)])
    observed_keys = set()

    def check_catalogue(frame, event, argument):
        keys = catalogue.find_keys(["old", "new"])
        allowed = catalogue.get_allowed_mask(["c"])
        assert all(key < len(allowed) for key in keys)
        assert len(allowed) <= len(catalogue.ids) <= min(len(catalogue.titles), len(catalogue.categories))
        observed_keys.add(tuple(keys))
        return check_catalogue

    previous_trace = sys.gettrace()
    sys.settrace(check_catalogue)
    try:
        catalogue.apply_changes(
            [
                ItemRow(1, "new", None, ["c"], False),
                ItemRow(2, "old", None, [], False),
                ItemRow(0, None, None, [], True),
            ]
        )
    finally:
        sys.settrace(previous_trace)
    assert {(0,), (2, 1)} <= observed_keys


def test_filters_match_a_reference_implementation_after_random_updates():
    generator = random.Random(0)
    values = [None, 0, 1, 1.5, True, False, "1", "x", "x|y", [], ["x", "y"]]

    def is_number(value):
        return type(value) in (int, float)

    def contains(value, *strings):
        return any(element in strings for element in (value if isinstance(value, list) else [value]))

    predicates = {
        "a<1.5": lambda value: is_number(value) and value < 1.5,
        "a>=1": lambda value: is_number(value) and value >= 1,
        "a=1": lambda value: value == "1" or (is_number(value) and value == 1),
        "a=true": lambda value: value is True,
        "a=y|1": lambda value: contains(value, "y", "1") or (is_number(value) and value == 1),
        r"a=x\|y": lambda value: value == "x|y",
        "a!=x": lambda value: not contains(value, "x"),
    }
    catalogue = Catalogue()
    # The first items never change, so that the column always contains every kind of value.
    updates = dict(enumerate(values))
    stored_values = {}
    for _ in range(100):
        stored_values |= updates
        items = {key: Item(id=key, attributes={"a": value}) for key, value in updates.items()}
        catalogue.apply_changes([ItemRow.from_item(key, item, UTC) for key, item in items.items()])
        for expression, predicate in predicates.items():
            mask = catalogue.get_allowed_mask()
            catalogue.apply_filters(mask, [expression])
            assert mask.tolist() == [predicate(stored_values[key]) for key in range(len(stored_values))], expression
        updates = {generator.randint(len(values), len(stored_values)): generator.choice(values) for _ in range(3)}
