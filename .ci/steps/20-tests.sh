# The README's test command.
pytest -n auto
