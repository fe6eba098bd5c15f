# The reference pages are what the declarations give.
stageline components --pages "$CI_TEMP/reference"
diff --recursive --unified docs/reference "$CI_TEMP/reference" || {
  echo "The reference pages are stale. Run: stageline components --pages docs/reference"
  exit 1
}
