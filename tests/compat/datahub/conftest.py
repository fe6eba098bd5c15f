import json
from contextlib import closing

import pytest

from stageline.config.loader import load
from stageline.config.plan import Overrides
from stageline.engine.run import Observer, Run, RunOptions
from stageline.store.database import Store
from stageline.store.documents import Write

FUNCTIONS = {
    "collector": ("collect", "options"),
    "main": ("main", "id, options"),
    "content": ("createContent", "id, options"),
    "headers": ("createHeaders", "id, content, options"),
    "triples": ("createTriples", "id, content, headers, options"),
    "writer": ("write", "id, envelope, options"),
}


class DataHub(Observer):
    """A project with the entity Person, which has an input flow Load and a harmonize flow Clean."""

    INPUT, HARMONIZE = "plugins/entities/Person/input/Load", "plugins/entities/Person/harmonize/Clean"

    def __init__(self, project):
        self.p, self.letters, self.logs = project, [], []

    def flow(self, data_format="json", folder=HARMONIZE, **bodies):
        """Write JavaScript plugins from their functions' bodies, which start on line 1."""
        self.p.write(f"{folder}/{folder.rpartition('/')[2]}.properties", f"dataFormat={data_format}\n")
        for role, body in bodies.items():
            name, parameters = FUNCTIONS[role]
            if folder == self.INPUT and role in ("main", "content"):
                parameters = "id, raw, options"
            self.p.write(f"{folder}/{role}.sjs", f"exports.{name} = function ({parameters}) {{ {body}\n}};")

    def stage(self, documents, collection="Person"):
        """Store documents as they are: text is XML, `None` deletes, and anything else is JSON."""
        with closing(Store("hub.db", create=True)) as store, store.transaction():
            store.apply(
                Write("staging", uri, "xml", value.encode(), [collection])
                if isinstance(value, str)
                else Write(
                    "staging",
                    uri,
                    "json",
                    value and (value if isinstance(value, bytes) else json.dumps(value).encode()),
                    [collection],
                )
                for uri, value in documents.items()
            )

    def plan(self, folder=HARMONIZE, input=None, **params):
        return load(folder, Overrides(params, input and str(self.p.root / input)))

    def run(self, folder=HARMONIZE, run=None, **params):
        self.letters, self.logs = [], []
        return Run(self.plan(folder, **params), RunOptions(**{"workers": 1} | (run or {})), self).execute()

    def load(self, input="data", **params):
        if not (self.p.root / self.INPUT).exists():
            self.flow(folder=self.INPUT)
        return self.run(self.INPUT, input=input, **params)

    def stored(self, database="final"):
        with closing(Store("hub.db")) as store:
            return {document.uri: document.value() for document in store.documents(database)}

    def instances(self, database="final"):
        return {uri: value["envelope"]["instance"] for uri, value in self.stored(database).items()}

    @property
    def messages(self):
        return [letter.message for letter in self.letters]

    def log(self, log):
        self.logs.append(log.message)

    def failed(self, letters, *, kept):
        self.letters += letters


@pytest.fixture
def hub(p):
    return DataHub(p)
