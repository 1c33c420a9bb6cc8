import jieba
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hsrnn_dist.config.schema import WordsConfig
from hsrnn_dist.text.posts import clean_post
from hsrnn_dist.text.scripts import SCRIPTS, script_shares, scripts_of_vocabulary
from hsrnn_dist.text.sentences import split_sentences
from hsrnn_dist.text.vocabulary import Vocabulary
from hsrnn_dist.text.words import Segmenter, spaced_words, verbatim_pieces
from tests.support import sample_rows


@pytest.mark.parametrize(
    "sentences",
    [
        ["他说：“你好！”", "我走了……", "真的吗？！", "圆周率是3.14"],
        ["Dr. Li paid 3.50 at example.com. ", "So did I. ", 'J. Smith said "stop!" ', "Well... ", "no"],
        ["标题\n", "正文.", "下一句"],
    ],
)
def test_sentences(sentences):
    assert split_sentences("".join(sentences)) == [sentence.strip() for sentence in sentences]


@given(st.text("ab 。！.\n”好"))
def test_splitting_loses_only_white_space(text):
    assert "".join("".join(split_sentences(text)).split()) == "".join(text.split())


def test_words_are_jiebas_without_punctuation():
    for row in sample_rows("stories"):
        assert Segmenter().words(row["text"]) == [
            word.lower() for word in jieba.cut(row["text"]) if word.isalnum()
        ]
    assert Segmenter().sentences("Don’t ＧＯ 😡! @bob http://a.b/c?d Fine.") == [
        ["don't", "go", "😡"],
        ["fine"],
    ]


def test_user_dictionary_and_stop_words_stay_with_their_segmenter(tmp_path):
    (tmp_path / "words.txt").write_text("好想哭AI 1000 n\r\n", "utf-8-sig")
    (tmp_path / "stop.txt").write_text("我\n", "utf-8")
    config = WordsConfig(
        user_dictionaries=[str(tmp_path / "words.txt")], stop_words=str(tmp_path / "stop.txt")
    )
    assert Segmenter.from_config(config).words("我，用好想哭AI") == ["用", "好想哭ai"]
    assert "好想哭ai" not in Segmenter().words("我用好想哭AI")


def test_vocabulary_is_by_count_then_spelling():
    vocabulary = Vocabulary.count(
        ["b", "a", "c", "c", "b", "a", "c", "d"], min_count=2, max_size=2, key="min_count"
    )
    assert vocabulary.ids("cabd") == [1, 2, 0, 0]


@pytest.mark.parametrize(
    ("post", "clean"),
    [
        ("@a @b_c hi &amp;amp; bye https://t.co/x &#128514;", "@user hi & bye http 😂"),
        ("me@example.com this&nothing", "me@example.com this&nothing"),
        ("看http://t.cn/a很好", "看http很好"),
    ],
)
def test_post_clean_up(post, clean):
    assert clean_post(post) == clean


@pytest.mark.parametrize(
    ("text", "script"),
    [
        ("so good 😀", "Latin"),
        ("我买了iPhone，很开心 https://example.com/a/long/path @some_one", "Han"),
        ("今日は学校に行きました", "Japanese"),
        ("Привет, мир", "Cyrillic"),
        ("123 😀 @bob", None),
    ],
)
def test_leading_script(text, script):
    (shares,) = script_shares([text])
    assert (SCRIPTS[shares.argmax()] if shares.any() else None) == script


def test_scripts_of_a_vocabulary():
    assert scripts_of_vocabulary(["the"] * 95 + ["中"] * 5) == ["Latin"]
    assert scripts_of_vocabulary(["the"] * 25 + ["中"] * 75) == ["Han"]
    assert scripts_of_vocabulary(["the"] * 60 + ["中"] * 20 + ["мир"] * 20) == ["Han", "Latin", "Cyrillic"]


@given(st.text("ab 你好，。'@😀\n", max_size=30) | st.text())
def test_verbatim_pieces_lose_nothing(text):
    assert "".join(verbatim_pieces(text)) == text
    assert text.startswith("".join(spaced_words(text)))
