"""Generated reviews and edge-case texts for the tests of the text pipeline and the sentiment models."""

import random

import numpy as np
from hypothesis import settings
from hypothesis import strategies as st

from inkstar.data.corpus import Documents
from inkstar.parallel.chunks import serial_map
from inkstar.sentiment.base import Polarity, SentimentTrainingData

PROPERTY_SETTINGS = settings(derandomize=True, deadline=None, max_examples=60, database=None)

TEXT_FRAGMENTS = [
    *"不没很好差但太，。？！ \n\0《》[]<>&;@'-.…ａÉ９體👍🏻\u200b\ufe0f\ud800のж",
    *["好吃", "失望", "虽然", "要是", "就好了", "这也叫", "[赞]", "<br />", "&amp;", "http://a.example/b", "回复@"],
    *["not ", "good", "don't ", "but ", "加微信", "默认好评", "12345"],
]
text_strategy = st.text(max_size=30) | st.lists(st.sampled_from(TEXT_FRAGMENTS), max_size=25).map("".join)
documents_strategy = st.lists(
    st.tuples(text_strategy, st.just("") | text_strategy, st.just("") | text_strategy), max_size=6
).map(lambda rows: Documents(*([row[field] for row in rows] for field in range(3)), np.zeros(len(rows), bool)))

# These are in no lexicon, so a model can learn them only from co-occurrence.
POSITIVE_NONCE_WORD, NEGATIVE_NONCE_WORD = "咕噜", "啪嗒"
OPINION_CLAUSES = {
    1: ["质量很好", "非常满意", "做工精致", "值得推荐", "真的喜欢", "客服热情", "用着舒服"],
    -1: ["质量很差", "非常失望", "做工粗糙", "十分糟糕", "真的后悔", "客服恶劣", "简直垃圾"],
}
NEUTRAL_CLAUSES = ["周一下单", "给家里买的", "蓝色那款", "放在客厅", "昨天签收", "和同事一起", "第二件", "下午拆的"]


def generate_shop_reviews(count, positive_share=0.5, seed=0):
    """Return `count` distinct texts, and a label of 1 or -1 for each."""
    rng = random.Random(seed)
    labels = [1 if rng.random() < positive_share else -1 for _ in range(count)]
    texts = []
    for number, label in enumerate(labels):
        clauses = [*rng.sample(OPINION_CLAUSES[label], 2), rng.choice(NEUTRAL_CLAUSES), f"单号{number}"]
        if rng.random() < 0.5:
            clauses.append(POSITIVE_NONCE_WORD if label > 0 else NEGATIVE_NONCE_WORD)
        rng.shuffle(clauses)
        texts.append("，".join(clauses))
    return texts, np.array(labels, float)


def train_model(model_class, texts=(), ratings=None, corrections=None, custom_lexicon=None, chunk_map=serial_map):
    ratings = np.full(len(texts), np.nan) if ratings is None else np.asarray(ratings, float)
    corrections = np.zeros(len(texts), np.int8) if corrections is None else np.asarray(corrections, np.int8)
    return model_class.train(
        SentimentTrainingData(Documents.from_texts(list(texts)), ratings, corrections, custom_lexicon), chunk_map
    )


def predict_texts(model, *texts):
    return model.predict(Documents.from_texts(texts))


def predict_polarities(model, *texts):
    return [Polarity(polarity).name.lower() for polarity in predict_texts(model, *texts).polarity]


def list_evidence(model, text):
    spans = model.find_evidence(Documents.from_texts([text]))
    return [(text[start:end], np.sign(weight)) for start, end, weight in zip(*spans[2:], strict=True)]


def assert_same_arrays(left, right):
    assert left.keys() == right.keys()
    for name in left:
        np.testing.assert_array_equal(left[name], right[name], err_msg=name)
