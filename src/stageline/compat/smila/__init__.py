"""SMILA: its BPEL pipelines, and its records as XML."""

COMPONENTS = {("format", "smila"): "stageline.compat.smila.record_format:Smila"}
