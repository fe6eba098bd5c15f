"""The embedded index, Solr, and the stages of query pipelines."""

COMPONENTS = {
    ("sink", "index"): "stageline.search.embedded.sink:IndexSink",
    ("sink", "solr"): "stageline.search.solr.sink:SolrSink",
    ("stage", "boost"): "stageline.search.stages.boost:Boost",
    ("stage", "facet"): "stageline.search.stages.facet:Facet",
    ("stage", "search"): "stageline.search.stages.search:Search",
    ("stage", "search_fields"): "stageline.search.stages.search_fields:SearchFields",
    ("stage", "set_params"): "stageline.search.stages.set_params:SetParams",
    ("stage", "sub_query"): "stageline.search.stages.sub_query:SubQuery",
}
