import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hsrnn_dist.errors import UserError
from hsrnn_dist.text import glove
from hsrnn_dist.text.vector_files import load_vectors
from hsrnn_dist.text.vocabulary import Vocabulary


@given(st.lists(st.lists(st.integers(0, 4), max_size=9), min_size=1, max_size=3), st.integers(1, 4))
def test_cooccurrences_match_the_definition(monkeypatch, documents, window):
    monkeypatch.setattr(glove, "_CHUNK_WORDS", 7)
    expected = np.zeros((5, 5))
    for document in documents:
        for i, first in enumerate(document):
            for j, second in enumerate(document):
                expected[first, second] += 1 / abs(i - j) if 0 < abs(i - j) <= window else 0
    counts = glove.cooccurrences([np.array(document, int) for document in documents], 5, window)
    assert counts.toarray() == pytest.approx(expected, rel=1e-5)


def test_words_of_one_topic_end_up_nearest():
    random = np.random.default_rng(0)
    documents = [
        np.append(random.integers(0, 10, 30) + 10 * (n % 3), random.integers(0, 30, 3)) for n in range(300)
    ]
    vectors = glove.train_glove(glove.cooccurrences(documents, 30, 5), size=8, passes=60, seed=0)
    unit = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    nearest = (unit @ unit.T - 2 * np.eye(30)).argmax(1)
    assert (nearest // 10 == np.arange(30) // 10).all()


@pytest.mark.parametrize("header", ["", "5 2\n"])
def test_glove_and_word2vec_files(tmp_path, header):
    path = tmp_path / "vectors.txt"
    path.write_text(f"{header}The 9 9\nthe 1 2 \nthe end 7 7\n好 3 4\nParis 5 6\n", "utf-8")
    vocabulary = Vocabulary(["<unk>", "the", "好", "paris"])
    assert load_vectors(str(path), vocabulary, 2).tolist() == [[0, 0], [1, 2], [3, 4], [5, 6]]
    with pytest.raises(UserError, match="vectors of size 2"):
        load_vectors(str(path), vocabulary, 3)
