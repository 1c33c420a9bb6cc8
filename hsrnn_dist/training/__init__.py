"""The step loop, and its launch on Ray Train."""
