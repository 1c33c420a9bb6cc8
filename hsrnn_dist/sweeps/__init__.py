"""Ray Tune over training: which trials to run, running them, and what they showed."""
