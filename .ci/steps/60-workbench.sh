# The page's source is checked; then the server and the page are tested as a user gets them, from the wheel.
(
  cd web
  export DENO_TLS_CA_STORE=system,mozilla
  deno install --quiet
  deno lint --quiet
  deno fmt --quiet --check
  deno check --quiet src/main.tsx
  deno test --quiet --allow-env tests
)
if ! command -v chromium >/dev/null; then
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends chromium fonts-dejavu-core >/dev/null
fi
# 30-wheel.sh has installed it there.
STAGELINE_TEST_PYTHON="$CI_TEMP/wheel/bin/python" pytest -n 2 -m integration tests/server
