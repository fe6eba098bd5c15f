import pytest

from stageline.compat.datahub.xquery.errors import Source
from stageline.compat.datahub.xquery.model.function_items import in_request
from stageline.compat.datahub.xquery.modules import Library
from stageline.core.errors import RecordError


def no_modules(importer, path):
    raise RecordError(f"there is no module {path}")


@pytest.fixture(scope="session")
def evaluate():
    """Runs a main module, with no store."""
    return lambda query: in_request(lambda: Library(no_modules).load(Source("q.xqy", query)).run())
