"""One module a model family, and the model folder that they share."""
