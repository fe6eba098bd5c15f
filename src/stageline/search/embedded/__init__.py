"""The embedded index: Solr's parameters and answers, on tantivy."""
