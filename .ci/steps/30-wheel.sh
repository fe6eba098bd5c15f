# The built wheel runs the bundled example, away from the checkout.
uv build --quiet --wheel --out-dir "$CI_TEMP/dist"
uv venv --quiet "$CI_TEMP/wheel"
uv pip install --quiet --python "$CI_TEMP/wheel" "$CI_TEMP"/dist/*.whl
cp -r examples/orders "$CI_TEMP/orders"
cd "$CI_TEMP/orders"
"$CI_TEMP/wheel/bin/stageline" run orders.yaml --output out.jsonl
grep -q '"total":109.75' out.jsonl
