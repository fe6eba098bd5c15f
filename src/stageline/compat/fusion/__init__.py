"""Lucidworks Fusion's script stages, conditions and document format, with no JVM."""

COMPONENTS = {
    ("stage", "javascript_index"): "stageline.compat.fusion.stages:JavaScriptIndex",
    ("stage", "javascript_query"): "stageline.compat.fusion.stages:JavaScriptQuery",
    ("dialect", "fusion"): "stageline.compat.fusion.dialect:FUSION",
    ("format", "fusion"): "stageline.compat.fusion.document_format:FusionDocuments",
}
