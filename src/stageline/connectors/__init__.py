"""Sources, sinks, resources and file formats."""

COMPONENTS = {
    ("source", "file"): "stageline.connectors.files.source:FileSource",
    ("sink", "file"): "stageline.connectors.files.sink:FileSink",
    ("resource", "lookup"): "stageline.connectors.lookup:TableLookup",
    ("format", "csv"): "stageline.connectors.formats.delimited:Csv",
    ("format", "tsv"): "stageline.connectors.formats.delimited:Tsv",
    ("format", "json"): "stageline.connectors.formats.json_array:Json",
    ("format", "jsonl"): "stageline.connectors.formats.lines:JsonLines",
    ("format", "lines"): "stageline.connectors.formats.lines:Lines",
}
