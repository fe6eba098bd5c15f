"""What the `javascript` and `python` stages share: CDAP's schemas around a script, and checks of its API calls."""

from collections.abc import Callable, Iterable
from typing import ClassVar, NamedTuple

from pydantic import Field

from stageline.core import codec
from stageline.core.batch import Batch
from stageline.core.checking import Checker
from stageline.core.context import Context
from stageline.core.errors import RecordError, suggest
from stageline.core.records import Record
from stageline.core.resource import Lookup, Resource
from stageline.core.results import Results
from stageline.core.schema import SchemaProperty
from stageline.core.schema.scalars import Mode
from stageline.core.stage import Stage
from stageline.scripting.script import Script, ScriptConfig

METHODS = {
    "emitter": ("emit", "emitError", "emitAlert"),
    "context": ("getArguments", "getLogger", "getLookup", "getMeta", "getMetrics", "getResource"),
}

RETURNED_A_RECORD = "transform returned a value and emitted nothing; pass the record to emitter.emit()"


class ApiCall(NamedTuple):
    """A method call on the `emitter` or the `context`, with its first argument if that is literal text."""

    owner: str
    method: str
    argument: str | None
    line: int
    column: int


class Transform(Stage):
    """A script with CDAP's contract: `transform(input, emitter, context)`."""

    class Config(ScriptConfig):
        output_schema: SchemaProperty | None = Field(
            None, alias="schema", description="The fields and types of what it emits. Other fields are left out."
        )
        input_schema: SchemaProperty | None = Field(
            None, description="The types of its input, shown to it as CDAP shows them. Also the default `schema`."
        )

    config: Config
    language: ClassVar[Mode]
    script: Script

    def run_script(self, batch: Batch, results: Results) -> None:
        """Run the script on every record, and give its output to `results.set_encoded`."""
        raise NotImplementedError

    def open(self, context: Context) -> None:
        self._view: Callable[[Record], Record] | None = None
        self._fit = None
        if schema := self.config.output_schema or self.config.input_schema:
            from stageline.scripting.cdap_values import OutputSchema, input_view

            self._fit = OutputSchema(schema, self.language)
            if self.config.input_schema:
                self._view = input_view(self.config.input_schema, self.language)

    def process_batch(self, batch: Batch, results: Results) -> None:
        if self._view is None:
            self.run_script(batch, results)
        else:
            self._run_on_view(self._view, batch, results)
        if self._fit:
            self._fit.apply(results, len(batch))

    def _run_on_view(self, view: Callable[[Record], Record], batch: Batch, results: Results) -> None:
        lines, kept = [], []
        for index, record in enumerate(batch.records):
            try:
                lines.append(codec.encode_valid(view(record)))
                kept.append(index)
            except RecordError as error:
                results.fail(index, f"the input does not match input_schema: {error}")
        viewed = batch.derive(kept, lines=lines)
        inner = Results(viewed, self.context.limits)
        self.context.rows = list(map(self.context.row, kept))
        self.run_script(viewed, inner)
        output, counts, _ = inner.encoded
        results.set_encoded(output, dict.fromkeys(results.failures, 0) | {kept[at]: n for at, n in counts.items()})
        results.failures |= {kept[at]: failure for at, failure in inner.failures.items()}
        results.rejections += [(kept[at], failure) for at, failure in inner.rejections]

    def check_calls(
        self, checker: Checker, calls: Iterable[ApiCall], spellings: Callable[[str], Iterable[str]]
    ) -> None:
        """Warn of methods that do not exist, and report lookups and resources that are not declared."""
        for call in calls:
            known = {spelling: name for name in METHODS[call.owner] for spelling in spellings(name)}
            method, name = known.get(call.method), call.argument
            if method is None:
                problem = self.script.problem(
                    f'{call.owner} has no method "{call.method}"{suggest(call.method, known)}', call.line, call.column
                )
                checker.report(problem.message, problem.position, "warning")
            elif name is not None and method in ("getLookup", "getResource"):
                kind, noun = (Lookup, "lookup") if method == "getLookup" else (Resource, "resource")
                names = [
                    key
                    for key, found in checker.resources.items()
                    if isinstance(found, kind) or type(found) is Resource
                ]
                if name not in names:
                    message = f'the {noun} "{name}" is not declared under resources{suggest(name, names)}'
                    problem = self.script.problem(message, call.line, call.column)
                    checker.report(problem.message, problem.position)
