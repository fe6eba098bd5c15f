"""The stages of a query pipeline, one a file."""
