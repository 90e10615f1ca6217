"""Uploads: real exports as people zip them, and zips that must be refused."""

import io
import struct
import zipfile

import pytest

from sequela.store import audit
from sequela.store.tables import InstanceRow
from sequela.workflow import uploads
from tests.web.site import chest, open_site


def encoded(dataset):
    file = io.BytesIO()
    dataset.save_as(file, enforce_file_format=True)
    return file.getvalue()


def zipped(files, method=zipfile.ZIP_DEFLATED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", method, compresslevel=1) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return file.getvalue()


def patched(archive, offset, layout, value):
    """With a field of its one directory entry changed."""
    changed = bytearray(archive)
    struct.pack_into(layout, changed, archive.rindex(b"PK\x01\x02") + offset, value)
    return bytes(changed)


def left_behind(site):
    return list(site.bench.intake.incoming.iterdir())


def test_a_zip_with_clutter_and_one_damaged_file_gives_a_report(site, tmp_path):
    datasets = chest("A")
    files = {f"Export/CT/IM{number}": encoded(dataset) for number, dataset in enumerate(datasets[1:])}
    clutter = {"readme.txt": b"hello", "__MACOSX/._IM0.dcm": b"\0\5\26\7", "Export/": b""}
    refused = {"cut.dcm": encoded(datasets[-1])[:-100], "more.zip": zipped(clutter), "text.dcm": b"hello"}
    client = site.signed_in("physicist")
    climbing = {"../../../climbed.dcm": encoded(datasets[0])}
    result = client.post("/api/uploads", content=zipped(refused | files | clutter | climbing)).json()

    assert (result["stored"], result["skipped"], result["patient_ids"]) == (len(datasets), 2, ["A"])
    assert [each["file"] for each in result["refused"]] == list(refused)
    assert site.bench.process().state == "complete"
    assert left_behind(site) == list(tmp_path.parent.rglob("climbed.dcm")) == []
    assert [entry.what for entry in audit.entries(site.node.store, patient_id="A")] == ["Uploaded DICOM files"]


ONE = zipped({"a.dcm": bytes(1000)})


@pytest.mark.parametrize(
    ("body", "words"),
    [
        pytest.param(lambda: zipped({"zeros": bytes(300 * 2**20)}), "times its size", id="bomb"),
        pytest.param(lambda: patched(ONE, 24, "<L", 2**31), "the limit is 1000 MB", id="too large unpacked"),
        pytest.param(lambda: zipped(dict.fromkeys(map(str, range(uploads.MOST_FILES + 1)), b"")), "20,000", id="many"),
        pytest.param(lambda: patched(ONE, 8, "<H", 1), "has a password", id="encrypted"),
        pytest.param(lambda: zipped({"a": bytes(99)}, zipfile.ZIP_BZIP2), "Deflate", id="bzip2"),
        pytest.param(lambda: ONE[:-30], "damaged or cut off", id="cut off"),
        pytest.param(
            lambda: b"PK\3\4" + bytes(2**25) + struct.pack("<4s4H2LH", b"PK\5\6", 0, 0, 1, 1, 2**25, 4, 0),
            "20,000",
            id="huge directory",
        ),
    ],
)
def test_a_zip_past_a_limit_is_refused_whole(tmp_path, body, words):
    with open_site(tmp_path, web={"max_upload_mb": 1000}) as site:
        answer = site.signed_in("physicist").post("/api/uploads", content=body())
        assert answer.status_code == 400
        assert words in answer.json()["detail"]
        assert left_behind(site) == site.bench.rows(InstanceRow) == []


def test_a_zip_that_understates_a_size_is_not_unpacked_past_it(site):
    lying = patched(zipped({"a.dcm": encoded(chest("A")[0]) + bytes(2**24)}), 24, "<L", 1000)
    result = site.signed_in("physicist").post("/api/uploads", content=lying).json()
    assert (result["stored"], result["refused"][0]["reason"]) == (0, "It is damaged inside the zip. Zip it again.")


def test_bodies_past_their_limit_are_refused(tmp_path):
    with open_site(tmp_path, web={"max_upload_mb": 2}) as site:
        client = site.signed_in("physicist")
        assert client.post("/api/uploads", content=bytes(2 * 2**20)).json()["skipped"] == 1
        assert "limit of 2 MB" in client.post("/api/uploads", content=bytes(2 * 2**20 + 1)).json()["detail"]
        assert client.post("/api/uploads", content=iter([b"no length"])).status_code == 411
        assert "not as a form" in client.post("/api/uploads", files={"file": b"x"}).json()["detail"]
        assert site.anyone().post("/sign-in", data={"name": "x" * 2**20, "password": "y"}).status_code == 413


def test_a_full_disk_refuses_the_upload(tmp_path):
    with open_site(tmp_path, min_free_mb=2**40) as site:
        answer = site.signed_in("physicist").post("/api/uploads", content=encoded(chest("A")[0]))
    assert (answer.status_code, "disk space" in answer.json()["detail"]) == (507, True)
