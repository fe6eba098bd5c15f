"""Script stages: JavaScript on V8, and Python."""

COMPONENTS = {
    ("stage", "javascript"): "stageline.scripting.javascript.stage:JavaScript",
    ("stage", "python"): "stageline.scripting.python.stage:Python",
    ("language", "javascript"): "stageline.scripting.javascript.expressions",
}
