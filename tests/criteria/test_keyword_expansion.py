import random

from inkstar.criteria.multitask.model import MultiTaskCriteriaModel
from tests.criteria.corpora import COLLEGES, HOTELS, generate_reviews, get_clause_texts, rate_review, train_model

ASPECTS = {
    ("屏幕", "面板"): "亮度 色彩 边框 像素 字体 图标",
    ("电池", "电量"): "容量 充电 待机 插头 发热 夜间",
    ("快递", "包裹"): "仓库 司机 纸箱 门口 驿站 胶带",
    ("相机", "镜头"): "夜景 人像 照片 视频 光圈 风景",
    ("键盘", "按键"): "行程 背光 回弹 布局 空格 指尖",
    ("外壳", "机身"): "金属 塑料 重量 厚度 划痕 棱角",
}


def generate_shop_reviews(count):
    """Each aspect has two names and its own context words. 效果 occurs with all of them."""
    rng = random.Random(0)

    def generate_clause(names, context_words):
        aspect = rng.choice([names[0], names[1], "的".join(names)])
        return f"{aspect}的{'和'.join(rng.sample(context_words.split(), 2))}效果{rng.choice(['很好', '很差'])}"

    return [
        {"text": "，".join(generate_clause(*pair) for pair in rng.sample(list(ASPECTS.items()), 2))}
        for _ in range(count)
    ]


def get_keywords(model):
    return {criterion.name: criterion.words for criterion in model.describe_criteria()}


def test_keywords_expand_only_within_their_own_aspect():
    model = train_model(MultiTaskCriteriaModel, generate_shop_reviews(600), {"显示": ["屏幕"], "续航": ["电池"]})
    words = get_keywords(model)
    assert words["显示"][0] == "屏幕"
    assert "面板" in words["显示"]
    assert set(words["显示"]) <= {"屏幕", "面板", *ASPECTS["屏幕", "面板"].split()}
    assert list(rate_review(model, "电量很差，镜头效果很好")) == ["续航"]


def test_a_noun_that_nobody_judges_is_not_learned():
    rng = random.Random(0)
    context_words = ASPECTS["快递", "包裹"].split()
    clauses = [f"会员的{name}{'和'.join(rng.sample(context_words, 2))}" for name in ["快递"] * 80 + [""] * 20]
    reviews = generate_shop_reviews(600) + [{"text": clause} for clause in clauses]
    keywords = get_keywords(train_model(MultiTaskCriteriaModel, reviews, {"物流": ["快递"]}))["物流"]
    assert "会员" not in keywords


def test_learned_keywords_follow_changes_to_the_declared_ones():
    model = train_model(MultiTaskCriteriaModel, generate_shop_reviews(600), {"显示": ["屏幕"]})
    assert get_keywords(model.with_declared_keywords({"显示": ["投影"]})) == {"显示": ["投影"]}
    assert "面板" in get_keywords(model.with_declared_keywords({"显示": ["屏幕", "投影"]}))["显示"]
    assert list(rate_review(model.with_declared_keywords({"显示": ["屏幕"], "做工": ["面板"]}), "面板很好")) == ["做工"]


def test_a_declared_criterion_gets_only_the_builtin_keywords_that_occur():
    reviews = [{"text": "前台很好，很实惠"}]
    words = get_keywords(
        train_model(MultiTaskCriteriaModel, reviews, {"服务": ["招待"], "花费": ["便宜", "贵"], "接待处": ["大堂"]})
    )
    assert words == {"服务": ["招待", "前台"], "花费": ["便宜", "贵", "实惠"], "接待处": ["大堂"]}


def test_ratings_supply_keywords_for_a_criterion_that_no_review_names():
    assert get_keywords(train_model(MultiTaskCriteriaModel, generate_reviews(HOTELS, 80))) == {
        "meals": ["buffet"],
        "sleep": ["bed"],
    }


def test_japanese_mentions_are_scored_without_a_lexicon_or_a_tagger():
    model = train_model(MultiTaskCriteriaModel, generate_reviews(COLLEGES, 120))
    text = "駅が近くて便利です。授業がつまらないです"
    lectures = rate_review(model, text)["lectures"]
    assert get_keywords(model)["lectures"] == ["授業"]
    assert get_clause_texts(text, lectures) == ["授業がつまらないです"]
    assert lectures.clauses[0].score < 0
