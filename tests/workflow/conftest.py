import pytest

from sequela.scp.stand_in import stand_in_pacs
from tests.end_to_end.services import database_url, postgresql  # noqa: F401
from tests.workflow.bench import Pacs, open_bench


@pytest.fixture
def pacs():
    pacs = Pacs()
    with stand_in_pacs(pacs) as pacs.destination:
        yield pacs


@pytest.fixture
def bench(tmp_path, database_url, pacs):  # noqa: F811
    with open_bench(tmp_path, database_url=database_url, destinations=[pacs.destination]) as bench:
        yield bench
