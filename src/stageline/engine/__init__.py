"""Runs a plan: batches, workers, commits and dead letters."""
