import pytest

from inkstar.text.lexicon import Lexicon, LexiconEntry, Role, read_grammar_phrases
from inkstar.text.lexicon_matches import find_lexicon_matches
from inkstar.text.syntax import apply_syntax_rules
from inkstar.text.tokenization import tokenize_texts

WORDS = {"美味": 2, "干净": 2, "卫生": 1, "昂贵": -2, "clean": 2}
LEXICON = Lexicon.from_entries(
    {
        phrase: LexiconEntry(role, value if role >= Role.GRADABLE else 2 * (phrase == "好"), value)
        for phrase, role, value in read_grammar_phrases()
        if role not in (Role.NULL_ANSWER, Role.WARNING)
    }
    | {word: LexiconEntry(Role.OPINION, weight) for word, weight in WORDS.items()}
)


def compute_weights(*texts):
    weighted = apply_syntax_rules(find_lexicon_matches(tokenize_texts(texts), LEXICON))
    return weighted.weight[weighted.weight != 0].tolist()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("美味", [2]),
        ("极其美味", [3.2]),
        ("有点昂贵", [-1.2]),
        ("美味极了", [3]),
        ("好昂贵", [-2.6]),
        ("好，昂贵", [2, -2]),
        ("不美味", [-1.8]),
        ("不昂贵", [0.8]),
        ("极其不美味", [-1.8 * 1.6]),
        ("不十分美味", [-1.8 / 1.6**0.5]),
        ("不干净卫生", [-1.8, -0.9]),
        ("不，美味", [2]),
        ("不吃那一家店美味", [-0.3, 2]),
        ("不是不美味", [2]),
        ("不仅美味", [2]),
        ("美味个屁", [-2]),
        ("过于干净", [-2]),
        ("美味，但是昂贵", [0.8, -2.2]),
        ("美味，但是有虫", [0.8, -1.2]),
        ("颜色不正", [-0.3]),
        ("还没拆", []),
        ("美味是美味", [0.5, 0.5]),
        ("虽然昂贵，干净", [-0.8, 2]),
        ("要是干净", [0.4]),
        ("要是再干净", [-1]),
        ("再干净些就好了", [-1]),
        ("本以为美味", [-0.4]),
        ("干净吗？", [-0.4]),
        ("哪里干净", [-2]),
        ("wasn't at all clean", [-1.8]),
        ("not only clean", [2]),
        ("挺准", [1.3]),
        ("不准", [-0.9]),
        ("准备", []),
        ("谁敢买？", [-0.8]),
        ("谁敢买，我来？", []),
        ("美味都没有", [-1.8]),
        ("不干净或美味", [-1.8, -1.8]),
        ("不干净，美味", [-1.8, 2]),
        ("如果你要干净这里就很美味", [0.4, 2.6]),
        ("美味。追评：昂贵", [0.3, -2]),
        ("美味。追评：干净", [2, 2]),
    ],
)
def test_grammar(text, expected):
    assert compute_weights(text) == pytest.approx(expected)


@pytest.mark.parametrize("other", ["不", "但是", "要是", "极其", "？", "个屁", "就好了", "没有", "准"])
def test_grammar_stays_within_its_review(other):
    assert compute_weights(other, "美味", other) == [2]
