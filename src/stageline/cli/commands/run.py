"""`stageline run`."""

from stageline.cli import options
from stageline.cli.running import conclude, execute
from stageline.config.loader import load
from stageline.engine.run import RunOptions


def command(
    pipeline: options.PipelinePath,
    param: options.Params = None,
    input_: options.Input = None,
    output: options.Output = None,
    workers: options.Workers = None,
    resume: options.Resume = False,
    state: options.StateFolder = None,
    log_level: options.LogLevel = "info",
    as_json: options.Json = False,
) -> None:
    """Run a pipeline from its source into its sinks."""
    plan = load(pipeline, options.overrides(param, input_, output))
    conclude(execute(plan, RunOptions(workers=workers, resume=resume, state=state, log_level=log_level)), as_json)
