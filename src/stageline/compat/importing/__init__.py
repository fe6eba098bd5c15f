"""What the importers share: reading settings, drafting pipelines, placeholders, and writing the result."""

COMPONENTS = {
    ("source", "placeholder"): "stageline.compat.importing.placeholder:PlaceholderSource",
    ("stage", "placeholder"): "stageline.compat.importing.placeholder:PlaceholderStage",
    ("sink", "placeholder"): "stageline.compat.importing.placeholder:PlaceholderSink",
}
