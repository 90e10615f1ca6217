import threading
from contextlib import ExitStack

import pytest

from sequela.scp.receiver import listening
from sequela.scp.stand_in import free_port
from tests.end_to_end.services import database_url, postgresql  # noqa: F401
from tests.workflow.bench import open_bench


@pytest.fixture
def start(tmp_path):
    """`start(**dicom_settings)` is a bench whose listener runs in this process."""
    with ExitStack() as stack:

        def start(min_free_mb=0, url=None, destinations=(), **dicom):
            settings = {
                "min_free_mb": min_free_mb,
                "database_url": url,
                "destinations": destinations,
                "dicom": {"port": free_port(), **dicom},
            }
            bench = stack.enter_context(open_bench(tmp_path, **settings))
            server = stack.enter_context(listening(bench.node.settings, bench.store))
            threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
            stack.callback(server.shutdown)
            bench.address = server.server_address
            return bench

        yield start
