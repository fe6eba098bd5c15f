"""The `call` stage."""

from collections.abc import Sequence

from pydantic import Field

from stageline.core.properties import LocalPath
from stageline.core.stage import Branch, Stage, StageConfig


class Call(Stage):
    """Run another pipeline file's stages here. It sees this pipeline's params and resources, over its own."""

    tags = ("flow", "reuse")
    example = """
        stage: {pipeline: shout.yaml}
        files:
          shout.yaml: |
            stages:
              - type: python
                script: |
                  def transform(record, emitter, context):
                      emitter.emit({"text": record["text"].upper()})
        input: [{text: hi}]
        output: [{text: HI}]
    """

    class Config(StageConfig):
        pipeline: LocalPath = Field(description="The file whose stages run here. Its source and sinks are not used.")

    config: Config

    def branches(self) -> Sequence[Branch]:
        return [Branch(("pipeline",), self.config.pipeline)]
