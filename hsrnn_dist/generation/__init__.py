"""From labels to the training data of a text generator."""
