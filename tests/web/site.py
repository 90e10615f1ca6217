"""A node in this process with its console, and people who use it."""

import re
import threading
from contextlib import contextmanager
from dataclasses import replace

from starlette.testclient import TestClient

from sequela.engine.phantoms import BlockChest
from sequela.engine.phantoms.block_chest import ORGANS, PRESCRIPTION_GY, TOTAL
from sequela.scp.stand_in import LOOPBACK, free_port
from sequela.web.app import create_app
from sequela.web.server import http_server
from sequela.workflow import keys, users
from sequela.workflow.queue import find_plans
from tests.end_to_end.services import eventually
from tests.workflow.bench import open_bench

PASSWORD = "four quiet green lungs"
PAGE = {"accept": "text/html"}


def chest(patient_id, name="Phantom^Chest", *, label=None, relative=False, rois=None):
    """The analytic chest's objects. `rois` renames structures, and a relative dose is held until it gets a scale."""
    organs = {(rois or {}).get(roi, roi): solid for roi, solid in ORGANS.items()}
    phantom = replace(BlockChest(patient_id), organs=organs)
    datasets = phantom.with_doses(phantom.dose_of(TOTAL * (1 / PRESCRIPTION_GY))) if relative else phantom.datasets
    for dataset in datasets:
        dataset.SpecificCharacterSet, dataset.PatientID, dataset.PatientName = "ISO_IR 192", patient_id, name
        if label and dataset.Modality == "RTPLAN":
            dataset.RTPlanLabel = label
        if relative and dataset.Modality == "RTDOSE":
            dataset.DoseUnits = "RELATIVE"
    return datasets


class Site:
    def __init__(self, bench):
        self.bench, self.node, self.app = bench, bench.node, create_app(bench.node)

    def anyone(self):
        return TestClient(self.app, follow_redirects=False)

    def signed_in(self, role, name=None):
        """A new user of this role, in a browser that sends the page's CSRF token."""
        client = self.anyone()
        link = users.add_user(self.node, name or role, role, "test")
        assert client.post(path_of(link), data={"password": PASSWORD, "again": PASSWORD}).status_code == 303
        return with_csrf_token(client)

    def with_token(self, name, role):
        client = self.anyone()
        client.headers["authorization"] = f"Bearer {keys.new_token(self.node, name, 'script', role, 1, 'test')}"
        return client

    def push(self, datasets):
        """The plan's number, once the node has done all it can."""
        self.bench.receive(*datasets)
        self.bench.group()
        self.bench.work("assess")
        return find_plans(self.node, patient_id=datasets[0].PatientID)[0].id


def path_of(link):
    return re.sub(r"^https?://[^/]+", "", link)


def with_csrf_token(client):
    client.headers["x-csrf-token"] = re.search(r'data-csrf="(\w+)"', client.get("/account").text)[1]
    return client


@contextmanager
def open_site(folder, **settings):
    with open_bench(folder, **settings | {"web": {"port": free_port(), **settings.get("web", {})}}) as bench:
        yield Site(bench)


@contextmanager
def listening(node):
    """The real server, on a thread. Yields its address."""
    server = http_server(node)
    server.config.host, server.config.port = LOOPBACK, node.settings.web.port
    thread = threading.Thread(target=server.run)
    thread.start()
    try:
        eventually(lambda: server.started or not thread.is_alive())
        yield node.settings.web.address
    finally:
        server.should_exit = True
        thread.join()
