"""The `log` stage."""

from typing import Literal

from pydantic import Field

from stageline.core import codec
from stageline.core.batch import Batch
from stageline.core.declarations import Name
from stageline.core.records import MISSING, FieldPath
from stageline.core.results import Results
from stageline.core.stage import Stage, StageConfig


class Log(Stage):
    """Write each record to the run's log, as JSON, and send it on unchanged."""

    tags = ("debug",)
    example = """
        stage: {level: info, fields: [id]}
        input: [{id: 7, body: long text}]
        output: [{id: 7, body: long text}]
    """
    mutates = "nothing"
    wants_dicts = False

    class Config(StageConfig):
        level: Literal["trace", "debug", "info", "warn", "error"] = Field("info", description="The lines' level.")
        fields: list[Name] | None = Field(None, description="The fields to show. The default is all of them.")

    config: Config

    def process_batch(self, batch: Batch, results: Results) -> None:
        if not self.context.logs(self.config.level):
            return
        paths = [FieldPath(name) for name in self.config.fields or ()]
        for index, record in enumerate(batch.stream()):
            if paths:
                record = {path.name: value for path in paths if (value := path.get(record)) is not MISSING}
            self.context.log(self.config.level, codec.to_json(record), index)
