# A plugin made by the wheel's `stageline new plugin` installs, passes its own tests, and runs in a pipeline.
cd "$CI_TEMP"
wheel/bin/stageline new plugin welcome
uv pip install --quiet --python wheel ./welcome pytest
wheel/bin/pytest -q welcome
echo '{source: {type: file, path: "-"}, stages: [{type: welcome, greeting: Hi}]}' > welcome.yaml
echo '{"name": "Ada"}' | wheel/bin/stageline run welcome.yaml > welcome.jsonl
grep -q '"message":"Hi, Ada"' welcome.jsonl
