"""The limits past which one record fails."""

from pydantic import Field

from stageline.core.component import Config
from stageline.core.memory import DEFAULT_SCRIPT_MEMORY
from stageline.core.properties import Size


class Limits(Config):
    """The `limits` of a pipeline file."""

    record_size: Size = Field(32 * 2**20, le=256 * 2**20, description="The largest record, as JSON or as a row.")
    depth: int = Field(200, ge=2, le=250, description="How deeply objects and lists may nest in a record.")
    script_memory: Size = Field(
        DEFAULT_SCRIPT_MEMORY, ge=64 * 2**20, description="The memory that scripts may use in one worker."
    )

    def too_large(self, size: int) -> str:
        """Why a record of at least `size` bytes failed."""
        return f"the record has {size:,} bytes or more, and limits.record_size is {self.record_size:,}"

    def too_deep(self) -> str:
        """Why a record that nests too far failed."""
        return f"the record contains itself, or nests deeper than limits.depth ({self.depth})"
