"""Sentences, words, vocabulary, word vectors and post clean-up."""
