"""The REST API and the workbench.

The server's process runs no user code. It checks requests and hands them, as `jobs`, to worker processes that it can
kill, so a script that loops, crashes or holds the interpreter affects only its own request.
"""
