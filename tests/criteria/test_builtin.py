import pytest

from inkstar import limits
from inkstar.criteria.builtin import BUILTIN_SETS, load_builtin_criteria
from inkstar.criteria.multitask.model import MultiTaskCriteriaModel
from inkstar.errors import SetupError
from tests.criteria.corpora import rate_review, rate_reviews, train_model


@pytest.mark.parametrize("set_name", BUILTIN_SETS)
def test_each_keyword_matches_only_its_own_criterion(set_name):
    criteria = load_builtin_criteria([set_name])
    model = train_model(MultiTaskCriteriaModel, [], criteria)
    for name, keywords in criteria.items():
        results = rate_reviews(model, [f"{keyword} 7" for keyword in keywords])
        assert [keyword for keyword, result in zip(keywords, results, strict=True) if list(result) != [name]] == []


def test_sets_merge_by_name_within_the_limits():
    merged = load_builtin_criteria(BUILTIN_SETS)
    assert {"服务员", "前台", "客服"} <= set(merged["服务"])
    assert all(len(set(keywords)) == len(keywords) <= limits.MAX_CRITERION_KEYWORDS for keywords in merged.values())
    assert load_builtin_criteria([]) == {}


def test_an_unknown_set_is_rejected_with_the_valid_names():
    with pytest.raises(SetupError, match=r"'hotels' is not a built-in criteria set.*hotels-zh, hotels-en"):
        load_builtin_criteria(["hotels"])


def test_the_restaurant_set_rates_a_restaurant_review():
    model = train_model(MultiTaskCriteriaModel, [], load_builtin_criteria(["restaurants-zh"]))
    result = rate_review(model, "红烧肉很好吃，上菜太慢了，菜单是新的")
    assert {name: rating > 0 for name, (rating, _) in result.items()} == {"口味": True, "服务": False}
    assert len(result["口味"].clauses) == 1
