ruff check .
ruff format --check .
mypy
lint-imports
deno lint --quiet src benchmarks
deno fmt --quiet --check src
find src -name '*.js' -o -name '*.cjs' -o -name '*.d.ts' | grep -v /static/ | xargs deno check --quiet
