"""`stageline types`."""

from importlib.resources import files


def command() -> None:
    """Print the script API's TypeScript declarations. Save them as stageline.d.ts, and editors complete the API."""
    print(files("stageline.scripting").joinpath("runtime/stageline.d.ts").read_text("utf-8"), end="")
