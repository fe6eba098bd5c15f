"""Built-in resources that read no file: an HTTP client and a cache."""

COMPONENTS = {
    ("resource", "cache"): "stageline.resources.cache:Cache",
    ("resource", "http"): "stageline.resources.http:Http",
}
