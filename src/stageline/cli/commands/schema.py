"""`stageline schema`."""

import json

from stageline.cli.commands.components import Plugins
from stageline.config.catalogue import pipeline_schema
from stageline.config.plugins import load_plugin


def command(plugin: Plugins = None) -> None:
    """Print the JSON Schema of a pipeline file, which gives completion and checks in YAML editors."""
    local = [found for path in plugin or () for found in load_plugin(path.absolute())]
    print(json.dumps(pipeline_schema(local), indent=1))
