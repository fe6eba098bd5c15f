# The connectors against real servers, and runs on a Dask cluster.
if ! compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null; then
  micromamba create --quiet --yes --prefix "$CI_TEMP/postgresql" --channel conda-forge postgresql
  export PATH="$PATH:$CI_TEMP/postgresql/bin"
fi
export OPENSEARCH_PREFIX="$CI_TEMP/opensearch" SEAWEEDFS_PREFIX="$CI_TEMP/seaweedfs"
micromamba create --quiet --yes --prefix "$OPENSEARCH_PREFIX" --channel conda-forge opensearch=3.5.0
micromamba create --quiet --yes --prefix "$SEAWEEDFS_PREFIX" --channel conda-forge seaweedfs=4.18
# Most of the time goes in waiting for servers, so there are more test processes than processors.
pytest -m integration -n 4 --dist loadfile tests/connectors tests/engine/test_cluster.py
