"""Ranking and classification metrics."""
