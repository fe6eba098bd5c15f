"""JavaScript plugins: they run in Deno on `guest/`, and reach the hub through `runner`."""
