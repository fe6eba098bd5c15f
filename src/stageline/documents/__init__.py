"""Folders of documents, and the text inside them."""

COMPONENTS = {
    ("source", "crawl"): "stageline.documents.crawl:Crawl",
    ("stage", "parse_document"): "stageline.documents.parse:ParseDocument",
}
