"""Runs the flows of MarkLogic Data Hub projects on the embedded store."""

COMPONENTS = {("loader", "datahub"): "stageline.compat.datahub.loader:definition"}
