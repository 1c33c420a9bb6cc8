"""Pretrained word vectors in GloVe's or word2vec's text format."""

import numpy as np

from hsrnn_dist.corpora.formats.records import open_text
from hsrnn_dist.errors import UserError
from hsrnn_dist.storage import Location
from hsrnn_dist.text.vocabulary import Vocabulary


def load_vectors(path: str, vocabulary: Vocabulary, size: int) -> np.ndarray:
    """[vocabulary, size]. Words that the file lacks are zero."""
    file = Location.of(path)
    if not file.info().is_file:
        raise UserError(f"word vectors not found: {path}")
    vectors = np.zeros((len(vocabulary), size), np.float32)
    checked = False
    with open_text(file) as stream:
        for number, line in enumerate(stream, 1):
            word, _, rest = line.rstrip("\r\n").partition(" ")
            if not rest or (number == 1 and word.isdigit() and rest.strip().isdigit()):
                continue  # word2vec's first line is "words size".
            if not checked and len(rest.split()) != size:
                raise UserError(
                    f"{path} has vectors of size {len(rest.split())}, but model.vectors.size is {size}"
                )
            checked = True
            index = vocabulary.index.get(word.lower())
            # The vocabulary is lower case: "the" beats "The", which still beats nothing.
            if index is None or (not word.islower() and vectors[index].any()):
                continue
            values = rest.split()
            if len(values) > size:
                continue  # An entry with spaces in it, which only begins like this word.
            try:
                vectors[index] = np.array(values, np.float32).reshape(size)
            except ValueError as error:
                raise UserError(f"{path}, line {number}: expected a word and {size} numbers") from error
    if not vectors.any():
        raise UserError(f"{path} has none of the training text's words")
    return vectors
