"""Runs the flows of MarkLogic Data Hub projects on the embedded store."""

COMPONENTS: dict[tuple[str, str], str] = {}
