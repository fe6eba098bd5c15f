# The solr sink and the search stage against a real Solr, and the embedded index's agreement with it.
export SOLR_PREFIX="$CI_TEMP/solr"
micromamba create --quiet --yes --prefix "$SOLR_PREFIX" --channel conda-forge apache-solr=10.0.0
pytest -m integration tests/search
