"""From the text of a module to its tree. Names stay as written; the compiler resolves them."""
