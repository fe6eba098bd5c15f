"""The routes, one module a subject. `server/guard.py` has let each request in, and read its body."""
