import json

import pytest

from stageline.compat.importing.reading import translate
from stageline.compat.importing.writing import faults, write
from stageline.config.document import Document
from stageline.config.loader import load, without_ends
from stageline.config.plan import Overrides
from stageline.engine.run import Run, RunOptions
from stageline.engine.session import Session


class Imported:
    """A definition, imported into the folder new."""

    def __init__(self, p, name, content, solr=None):
        self.p, self.folder = p, p.root / "new"
        path = p.write(name, json.dumps(content) if isinstance(content, list) else content)
        self.translation = translate([path], solr)
        write(self.translation, self.folder)
        self.drafts = self.translation.drafts
        self.path = self.folder / self.drafts[0].file

    @property
    def left(self):
        """The reason for each part that was not translated."""
        return [part.reason for draft in self.drafts for part in draft.parts if part.status != "translated"]

    @property
    def text(self):
        return "".join(path.read_text() for path in sorted(self.folder.rglob("*.*")) if path.is_file())

    def faults(self):
        return [str(problem) for draft in self.drafts for problem in faults(draft, self.folder)]

    def data(self, index=0):
        return Document.read(self.folder / self.drafts[index].file).data

    def process(self, records, **params):
        """What the stages make of records. The failures are kept in `errors`."""
        assert self.left == []
        with Session(load(self.path, Overrides(params), edit=without_ends)) as session:
            outcome = session.process(records)
            self.errors = [letter.message for letter in outcome.ledger.letters]
            return outcome.batch.records

    def run(self, records=None, index=0, **params):
        """Run the whole pipeline, on `records` in place of its source if they are given."""
        assert self.left == []
        source = None if records is None else str(self.p.write("in.jsonl", records))
        return Run(load(self.folder / self.drafts[index].file, Overrides(params, source)), RunOptions()).execute()


@pytest.fixture
def imported(p):
    return lambda name, content, solr=None: Imported(p, name, content, solr)
