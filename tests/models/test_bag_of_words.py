import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import TfidfTransformer

from hsrnn_dist.models.bag_of_words import BagOfWords, Blend
from hsrnn_dist.models.hsrnn import HSRNN

WORDS = 7
SENTENCE = st.lists(st.integers(0, WORDS - 1), min_size=1, max_size=5)
DOCUMENTS = st.lists(st.lists(SENTENCE, min_size=1, max_size=3), min_size=1, max_size=5)


def packed(documents):
    sentences = [sentence for document in documents for sentence in document]
    return {
        "words": torch.tensor([word for sentence in sentences for word in sentence]),
        "sentence_lengths": torch.tensor([len(sentence) for sentence in sentences]),
        "document_lengths": torch.tensor([len(document) for document in documents]),
    }


@given(DOCUMENTS, DOCUMENTS)
def test_its_features_are_scikit_learns_tf_idf_of_the_known_words(trained, scored):
    def counts(documents):
        return np.array([np.bincount(np.concatenate(own), minlength=WORDS)[1:] for own in documents])

    bag = BagOfWords(WORDS, WORDS)
    bag.fit(torch.full((len(trained), WORDS), 1 / WORDS), **packed(trained))
    bag.weights, bag.bias = torch.eye(WORDS), torch.zeros(WORDS)
    expected = TfidfTransformer(sublinear_tf=True).fit(counts(trained)).transform(counts(scored))
    np.testing.assert_allclose(bag(**packed(scored))[:, 1:], expected.toarray(), atol=1e-6)


def test_the_network_trains_alone_and_scores_with_the_fitted_bag():
    torch.manual_seed(0)
    inputs, shares = packed([[[1, 2], [1]], [[3, 2]]] * 20), torch.tensor([[0.8, 0.2], [0.1, 0.9]] * 20)
    model = Blend(HSRNN(WORDS, 4, 4, 2, 2, 1, 0), BagOfWords(WORDS, 2), 0.25)
    model.bag.fit(shares, **inputs)
    network, bag = model.network(**inputs), model.bag(**inputs)
    torch.testing.assert_close(bag.softmax(1), shares, atol=0.02, rtol=0)
    torch.testing.assert_close(model.train()(**inputs), network)
    torch.testing.assert_close(model.eval()(**inputs), 0.75 * network + 0.25 * bag)
