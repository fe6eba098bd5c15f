"""The embedded document store, and its source and sink."""

COMPONENTS: dict[tuple[str, str], str] = {}
