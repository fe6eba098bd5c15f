"""The embedded document store, and its source and sink."""

COMPONENTS = {
    ("source", "store"): "stageline.store.source:StoreSource",
    ("sink", "store"): "stageline.store.sink:StoreSink",
}
