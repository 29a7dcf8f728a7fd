import pytest

from tests.tasks.export.databases import NAMES, Database


@pytest.fixture(params=NAMES)
def database(request):
    opened = Database(request.param)
    yield opened
    opened.connection.close()
