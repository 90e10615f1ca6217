"""A stand-in PACS on loopback, for the demo."""

import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from pydicom import Dataset
from pynetdicom import AE, AllStoragePresentationContexts, VerificationPresentationContexts, evt

from sequela.config import Destination

LOOPBACK = "127.0.0.1"


@contextmanager
def stand_in_pacs(store: Callable[[Dataset], int], port: int = 0) -> Iterator[Destination]:
    """`store` gets each object, and returns the status to answer with."""

    def handle(event: evt.Event) -> int:
        dataset = event.dataset
        dataset.file_meta = event.file_meta
        return store(dataset)

    entity = AE("PACS")
    entity.supported_contexts = AllStoragePresentationContexts + VerificationPresentationContexts
    server = entity.start_server((LOOPBACK, port), block=False, evt_handlers=[(evt.EVT_C_STORE, handle)])
    assert server
    try:
        yield Destination(name="pacs", ae_title="PACS", host=LOOPBACK, port=server.server_address[1])
    finally:
        entity.shutdown()


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as probe:
        port: int = probe.getsockname()[1]
    return port
