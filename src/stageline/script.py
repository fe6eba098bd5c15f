"""Types for Python scripts, so that editors complete the API: `from stageline.script import Context, Emitter`."""

from stageline.core.records import Record as Record
from stageline.scripting.python.api import Context as Context
from stageline.scripting.python.api import Emitter as Emitter
