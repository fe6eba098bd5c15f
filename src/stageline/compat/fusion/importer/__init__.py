"""Translates Fusion's index and query pipelines."""
