"""JavaScript in a Deno child process: the Python side. What runs in the child is in `../runtime`."""
