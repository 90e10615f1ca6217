"""Webhooks, against a real HTTP server."""

import base64
import hmac
import json
import logging
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from sequela.scp.stand_in import LOOPBACK, free_port
from sequela.store.tables import JobRow
from sequela.workflow import webhooks
from tests.web.site import chest, open_site

KEY = b"a key of thirty-two bytes, or so"


class Hook(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.calls.append((self.headers, self.rfile.read(int(self.headers["content-length"])).decode()))
        self.send_response(self.server.statuses.pop(0) if self.server.statuses else 204)
        self.send_header("location", "/elsewhere")
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def hook():
    with HTTPServer((LOOPBACK, 0), Hook) as server:
        server.calls, server.statuses = [], []
        server.settings = {"name": "chat", "url": f"http://{LOOPBACK}:{server.server_port}/private-path"}
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


def told(site, hook, after_s=0):
    """What the hook hears when the node next looks."""
    before = len(hook.calls)
    webhooks.announce(site.node, time.time() + after_s)
    site.bench.work("webhook")
    return [json.loads(body) for _, body in hook.calls[before:]]


def test_ready_held_and_stalled_are_each_told_once_and_name_no_patient(tmp_path, database_url, hook, caplog):
    caplog.set_level(logging.INFO, "sequela")
    unreachable = {"name": "pacs", "folder": tmp_path / "not mounted"}
    with open_site(
        tmp_path, database_url=database_url, destinations=[unreachable], web={"webhooks": [hook.settings]}
    ) as site:
        ready, held = site.push(chest("MRN-1", "Quill^A")), site.push(chest("MRN-2", "Quill^B", relative=True))
        waiting = site.push(chest("MRN-3", "Quill^C")[1:])
        site.bench.work("deliver")

        first = {(each["event"], each["plan"], each["revision"], *each["reasons"]) for each in told(site, hook)}
        assert first == {("ready", ready, 1), ("held", held, None, "dose_relative")}
        assert told(site, hook, after_s=800) == []
        later = {(each["event"], each["plan"], each["state"]) for each in told(site, hook, after_s=1000)}
        assert later == {("stalled", waiting, "waiting"), ("stalled", ready, "undelivered")}
        assert told(site, hook, after_s=2000) == []

        site.signed_in("physicist").post(f"/api/plans/{ready}/factors", json={"smoking": "never"})
        site.bench.work("assess")
        assert [(each["event"], each["revision"]) for each in told(site, hook)] == [("ready", 2)]
    assert "webhook to chat" in caplog.text
    assert not any(private in str(hook.calls) + caplog.text for private in ("MRN-", "Quill"))


def test_a_refused_message_comes_again_under_its_id_and_is_signed(tmp_path, hook):
    settings = hook.settings | {"secret": base64.b64encode(KEY).decode(), "events": ["held"]}
    hook.statuses = [500, 307]
    with open_site(tmp_path, web={"webhooks": [settings]}) as site:
        site.push(chest("A", relative=True))
        site.push(chest("B")[1:])
        assert [len(told(site, hook, after_s=1000)) for _ in range(4)] == [1, 1, 1, 0]

    assert len({(headers["webhook-id"], body) for headers, body in hook.calls}) == 1
    headers, body = hook.calls[-1]
    signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.{body}"
    assert (
        headers["webhook-signature"] == "v1," + base64.b64encode(hmac.digest(KEY, signed.encode(), "sha256")).decode()
    )


def test_a_hook_that_is_down_is_retried_and_its_address_stays_private(tmp_path, hook, caplog):
    settings = {"name": "chat", "url": f"http://{LOOPBACK}:{free_port()}/private-path"}
    with open_site(tmp_path, web={"webhooks": [settings]}) as site:
        site.push(chest("A", relative=True))
        told(site, hook)
        (job,) = site.bench.rows(JobRow, kind="webhook")
    assert (job.state, job.error) == ("queued", "The webhook could not be reached (ConnectError)")
    assert "private-path" not in caplog.text
