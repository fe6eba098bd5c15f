"""Logisland: its jobs, its standard fields, and its JSON on Kafka."""

COMPONENTS = {
    ("stage", "logisland_record"): "stageline.compat.logisland.record:LogislandRecord",
    ("message_format", "logisland"): "stageline.compat.logisland.messages:Enveloped",
    ("message_format", "logisland_flat"): "stageline.compat.logisland.messages:Flat",
}
