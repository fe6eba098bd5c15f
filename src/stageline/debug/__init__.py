"""From a failure to its fix: preview, tests and replay, all on the real engine."""
