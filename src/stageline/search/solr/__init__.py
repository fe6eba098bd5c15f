"""Writing to Solr, and searching it."""
