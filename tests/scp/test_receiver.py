import os
import socket
import stat
import struct
import threading
from contextlib import ExitStack, contextmanager
from io import BytesIO
from pathlib import Path

import pytest
from pydicom import uid
from pynetdicom import AE, _config
from pynetdicom.dimse_messages import C_STORE_RQ
from pynetdicom.dimse_primitives import C_STORE
from pynetdicom.dsutils import encode
from pynetdicom.sop_class import StorageCommitmentPushModel, Verification
from sqlalchemy.exc import OperationalError

from sequela.engine.dicom.headers import VARIAN_PLAN
from sequela.engine.errors import InputError
from sequela.engine.phantoms import BlockChest
from sequela.scp.receiver import listening
from sequela.scp.stand_in import LOOPBACK, free_port
from sequela.store.tables import InstanceRow
from tests.end_to_end.services import eventually
from tests.workflow.bench import open_bench


@pytest.fixture
def start(tmp_path):
    with ExitStack() as stack:

        def start(min_free_mb=0, **dicom):
            bench = stack.enter_context(open_bench(tmp_path, min_free_mb=min_free_mb, dicom={"port": free_port(), **dicom}))
            server = stack.enter_context(listening(bench.node.settings, bench.store))
            server.ae._servers.append(server)
            threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
            stack.callback(server.shutdown)
            bench.address = server.server_address
            return bench

        yield start


@contextmanager
def associated(bench, *classes, syntax=uid.ExplicitVRLittleEndian, calling="PLANNING", called="SEQUELA"):
    entity = AE(calling)
    for sop_class in classes:
        entity.add_requested_context(sop_class, syntax)
    association = entity.associate(*bench.address, ae_title=called)
    yield association
    association.release()


def store(bench, *datasets):
    with associated(bench, *{dataset.SOPClassUID for dataset in datasets}) as association:
        return [association.send_c_store(dataset) for dataset in datasets]


def statuses(bench, *datasets):
    return [answer.get("Status") for answer in store(bench, *datasets)]


def echo(bench, **titles):
    with associated(bench, Verification, **titles) as association:
        return association.is_established and association.send_c_echo().Status == 0


def is_dropped(connection):
    connection.settimeout(120)
    try:
        return connection.recv(1) == b""
    except ConnectionResetError:
        return True


def test_success_comes_after_file_folder_and_index_are_on_disk(start, monkeypatch):
    bench, dose, synced = start(), BlockChest().dose, []
    fsync = os.fsync
    monkeypatch.setattr(os, "fsync", lambda fd: synced.append(os.fstat(fd).st_ino) or fsync(fd))
    assert statuses(bench, dose) == [0]
    (row,) = bench.rows(InstanceRow)
    path = bench.store.root / row.location
    assert synced[-2:] == [path.stat().st_ino, path.parent.stat().st_ino]
    assert path.read_bytes().endswith(encode(dose, False, True))
    assert (stat.S_IMODE(path.stat().st_mode), row.sender) == (0o600, "PLANNING")
    with bench.store.engine.connect() as connection:
        assert connection.exec_driver_sql("PRAGMA synchronous").scalar() == 2  # FULL


def test_other_classes_do_not_fail_the_export_and_are_not_kept(start):
    bench, others = start(), []
    retired_ultrasound = "1.2.840.10008.5.1.4.1.1.6"
    for sop_class in (uid.RTImageStorage, uid.ComprehensiveSRStorage, "1.3.46.670589.2.5.1.1", retired_ultrasound):
        others.append(BlockChest().plan)
        others[-1].SOPClassUID = sop_class
    varian = BlockChest().plan
    varian.SOPClassUID = VARIAN_PLAN
    assert statuses(bench, *others, varian) == [0] * 5
    assert [row.modality for row in bench.rows(InstanceRow)] == ["RTPLAN"]
    assert list(bench.intake.incoming.iterdir()) == []


def test_syntaxes_and_services_that_we_lack_are_not_accepted(start):
    classes = uid.CTImageStorage, StorageCommitmentPushModel, uid.RTImageStorage
    with associated(start(), *classes, syntax=uid.JPEGBaseline8Bit) as association:
        assert [context.abstract_syntax for context in association.accepted_contexts] == [uid.RTImageStorage]


def test_a_cut_off_object_is_refused_with_the_cause(start, tmp_path, monkeypatch):
    bench, chest, file = start(), BlockChest(), tmp_path / "cut.dcm"
    chest.ct[0].save_as(file, enforce_file_format=True)
    file.write_bytes(file.read_bytes()[:-100])
    monkeypatch.setattr(_config, "STORE_SEND_CHUNKED_DATASET", True)
    with associated(bench, uid.CTImageStorage) as association:
        answer = association.send_c_store(file)
        assert (answer.Status, "cut off" in answer.ErrorComment) == (0xC000, True)
        assert association.send_c_store(chest.ct[1]).Status == 0
    assert len(bench.rows(InstanceRow)) == 1
    assert list(bench.intake.incoming.iterdir()) == []


@pytest.mark.filterwarnings("ignore:Invalid value")
def test_a_uid_is_never_part_of_a_path(start):
    bench, plan = start(), BlockChest().plan
    plan.SOPInstanceUID = "../../escaped"
    assert statuses(bench, plan) == [0]
    assert Path(bench.rows(InstanceRow)[0].location).parts[0] == "objects"
    assert list(bench.store.root.parent.rglob("*escaped*")) == []


def test_low_disk_space_is_refused_as_out_of_resources(start):
    bench = start(min_free_mb=10**12)
    assert statuses(bench, BlockChest().plan) == [0xA700]
    assert bench.rows(InstanceRow) == []


def test_no_success_without_the_database(start, monkeypatch):
    def down():
        raise OperationalError("", {}, Exception())

    bench = start()
    monkeypatch.setattr(bench.store, "writing", down)
    assert statuses(bench, BlockChest().plan) == [0xA700]


def test_titles_and_addresses_are_checked(start):
    senders = [{"ae_title": "PLANNING", "address": "127.0.0.0/8"}, {"ae_title": "ELSEWHERE", "address": "192.0.2.1"}]
    bench = start(senders=senders)
    assert echo(bench)
    assert not echo(bench, called="OTHER")
    assert not echo(bench, calling="STRANGER")
    assert not echo(bench, calling="ELSEWHERE")


def test_health_checks_do_not_lock_senders_out(start):
    bench = start(max_associations=2)
    with ExitStack() as stack:
        for _ in range(5):
            socket.create_connection(bench.address).close()
            stack.enter_context(socket.create_connection(bench.address))
        with associated(bench, Verification):
            assert echo(bench)


def test_associations_past_the_limit_are_rejected(start):
    bench = start(max_associations=1)
    with associated(bench, Verification):
        assert not echo(bench)


@pytest.mark.parametrize("pdu_length", [100, 2**31], ids=["stalled", "oversized"])
def test_a_pdu_that_never_ends_drops_the_connection(start, pdu_length):
    bench = start(timeout_s=0.5 if pdu_length == 100 else 600)
    with socket.create_connection(bench.address) as connection:
        connection.sendall(struct.pack(">BBL", 1, 0, pdu_length))
        assert is_dropped(connection)


def test_an_object_past_the_size_limit_is_cut_short(start):
    bench, image = start(max_object_mb=1), BlockChest().ct[0]
    image.PixelData = bytes(4 * 2**20)
    assert statuses(bench, image) == [None]
    assert eventually(lambda: not list(bench.intake.incoming.iterdir()))
    assert echo(bench)


def test_a_sender_that_drops_mid_object_leaves_nothing(start):
    bench, request, message = start(), C_STORE(), C_STORE_RQ()
    request.MessageID, request.Priority, request.DataSet = 1, 2, BytesIO(bytes(50_000))
    request.AffectedSOPClassUID, request.AffectedSOPInstanceUID = uid.CTImageStorage, "1.2.3"
    message.primitive_to_message(request)
    with associated(bench, uid.CTImageStorage) as association:
        for fragment in list(message.encode_msg(1, 16_000))[:-1]:
            association.dul.send_pdu(fragment)
        eventually(lambda: list(bench.intake.incoming.iterdir()))
        association.dul.socket.socket.shutdown(socket.SHUT_RDWR)
        assert eventually(lambda: not list(bench.intake.incoming.iterdir()))
    assert bench.rows(InstanceRow) == []


def test_a_taken_port_is_named(start):
    with socket.create_server((LOOPBACK, 0)) as other, pytest.raises(InputError, match="another program uses"):
        start(port=other.getsockname()[1])
