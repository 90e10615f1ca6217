import threading
from contextlib import ExitStack

import pytest

from sequela.scp.receiver import listening
from sequela.scp.stand_in import free_port
from tests.workflow.bench import open_bench


@pytest.fixture
def start(tmp_path):
    """`start(**dicom_settings)` is a bench whose listener runs in this process."""
    with ExitStack() as stack:

        def start(min_free_mb=0, database_url=None, **dicom):
            settings = {
                "min_free_mb": min_free_mb,
                "database_url": database_url,
                "dicom": {"port": free_port(), **dicom},
            }
            bench = stack.enter_context(open_bench(tmp_path, **settings))
            server = stack.enter_context(listening(bench.node.settings, bench.store))
            threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
            stack.callback(server.shutdown)
            bench.address = server.server_address
            return bench

        yield start
