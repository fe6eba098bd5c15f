"""Python scripts, run in the worker itself."""
