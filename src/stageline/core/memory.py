"""The memory that scripts may use. Apart from `limits`, so that Deno can be started before pydantic is imported."""

DEFAULT_SCRIPT_MEMORY = 2**30


def out_of_memory(limit: int) -> str:
    """The end of a sentence about a script that went past `script_memory`."""
    return f"ran out of memory (limits.script_memory is {limit // 2**20:,} MiB)"
