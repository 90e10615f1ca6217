import os
import resource
import select
import socket
import stat
import struct
from contextlib import ExitStack
from io import BytesIO
from pathlib import Path

import pytest
from pydicom import uid
from pynetdicom import _config, evt
from pynetdicom.dsutils import encode
from pynetdicom.sop_class import StorageCommitmentPushModel, Verification
from sqlalchemy.exc import OperationalError

from sequela.config import Dicom
from sequela.engine.dicom.headers import VARIAN_PLAN
from sequela.engine.errors import InputError
from sequela.engine.phantoms import BlockChest
from sequela.scp.admission import Admission
from sequela.scp.stand_in import LOOPBACK
from sequela.scp.transport import MAX_CONNECTIONS_BEYOND_ASSOCIATIONS
from sequela.store.tables import InstanceRow
from tests.end_to_end.services import eventually
from tests.scp.callers import BareCaller, associated, command, echo, fragment, is_dropped, pdu, statuses, store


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


def test_a_pdu_that_trickles_in_drops_the_connection(start):
    with BareCaller(start(timeout_s=1).address, uid.CTImageStorage) as caller:
        caller.socket.sendall(struct.pack(">BxL", 4, 10**6))

        def refuses_another_byte():
            try:
                caller.socket.sendall(b"\0")
            except ConnectionError:
                return True

        assert eventually(refuses_another_byte)


def test_an_idle_association_is_ended(start):
    with BareCaller(start(timeout_s=1).address, uid.CTImageStorage) as caller:
        assert caller.answer() is None


def test_one_address_cannot_take_every_connection(start):
    bench = start(max_associations=1, senders=[{"ae_title": "PLANNING", "address": LOOPBACK}])
    with ExitStack() as stack:
        strangers = [
            stack.enter_context(socket.create_connection(bench.address, source_address=(f"127.0.1.{n}", 0)))
            for n in range(1, MAX_CONNECTIONS_BEYOND_ASSOCIATIONS + 4)
        ]
        assert eventually(lambda: len(select.select(strangers, [], [], 0)[0]) >= 2)
        assert echo(bench)


def test_an_object_past_the_size_limit_is_refused_and_an_endless_one_is_cut_short(start):
    bench, (small, large) = start(max_object_mb=1), BlockChest().ct[:2]
    large.PixelData = bytes(3 * 2**19)
    refusal, success = store(bench, large, small)
    assert (refusal.Status, success.Status) == (0xA700, 0)
    assert "over the limit of 1 MB" in refusal.ErrorComment
    with BareCaller(bench.address, uid.CTImageStorage) as caller, pytest.raises(ConnectionError):
        caller.socket.sendall(command(uid.CTImageStorage))
        while True:
            caller.socket.sendall(fragment(bytes(2**19), is_last=False))
    assert eventually(lambda: not list(bench.intake.incoming.iterdir()))


def test_a_disk_that_fills_in_the_middle_of_an_object_gives_the_standard_status(start):
    bench, (small, large) = start(), BlockChest().ct[:2]
    large.PixelData = bytes(2**25)
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**24, before[1]))  # so that the write really fails
    try:
        assert statuses(bench, large, small) == [0xA700, 0]
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert list(bench.intake.incoming.iterdir()) == []


@pytest.mark.parametrize(
    "ending",
    [b"", pdu(7, bytes(4)), pdu(9, b""), command(uid.CTImageStorage)],
    ids=["closed", "aborted", "garbage", "command"],
)
def test_a_sender_that_drops_mid_object_leaves_nothing(start, ending):
    bench = start()
    with BareCaller(bench.address, uid.CTImageStorage) as caller:
        caller.socket.sendall(command(uid.CTImageStorage) + fragment(bytes(50_000), is_last=False))
        eventually(lambda: list(bench.intake.incoming.iterdir()))
        caller.socket.sendall(ending)
    assert eventually(lambda: not list(bench.intake.incoming.iterdir()))
    assert bench.rows(InstanceRow) == []


def test_a_command_and_its_object_may_share_a_pdu_and_objects_may_come_unanswered(start):
    bench, slices = start(), BlockChest().ct[:20]
    with BareCaller(bench.address, uid.CTImageStorage) as caller:
        for image in slices:
            caller.socket.sendall(pdu(4, command(uid.CTImageStorage)[6:] + fragment(encode(image, False, True))[6:]))
        answers = [caller.answer() for _ in slices]
    assert {(each.Status, each.MessageIDBeingRespondedTo, each.AffectedSOPInstanceUID) for each in answers} == {
        (0, 7, "2.25.1")
    }
    assert answers[0].CommandGroupLength == len(encode(answers[0], True, True)) - 12
    assert len(bench.rows(InstanceRow)) == 20


def test_an_object_under_another_class_than_its_own_is_refused_not_dropped(start):
    bench, chest = start(), BlockChest()
    with BareCaller(bench.address, uid.RTImageStorage) as caller:
        caller.sop_class = uid.RTPlanStorage
        assert caller.store(encode(chest.plan, False, True)).Status == 0x0122
    with BareCaller(bench.address, uid.RTPlanStorage) as caller:
        chest.plan.SOPClassUID = uid.RTImageStorage
        assert caller.store(encode(chest.plan, False, True)).Status == 0xA900


def test_a_command_that_never_ends_is_aborted(start):
    with BareCaller(start().address, uid.CTImageStorage) as caller, pytest.raises(ConnectionError):
        while True:
            caller.socket.sendall(fragment(bytes(2**16), is_command=True, is_last=False))


def test_an_upload_takes_the_same_door(start):
    bench, file = start(), BytesIO()
    admission = Admission(bench.node.settings, bench.store)
    BlockChest().plan.save_as(file, enforce_file_format=True)
    with pytest.raises(InputError, match="cut off"):
        admission.take(BytesIO(file.getvalue()[:-3]), "Ann")
    assert admission.take(BytesIO(file.getvalue()), "Ann").modality == "RTPLAN"
    (row,) = bench.rows(InstanceRow)
    assert (bench.store.root / row.location).read_bytes() == file.getvalue()
    assert list(bench.intake.incoming.iterdir()) == []


def test_off_loopback_the_senders_must_be_named():
    with pytest.raises(ValueError, match="name who may send"):
        Dicom(host="0.0.0.0", readers=[{"ae_title": "PACS", "address": "192.0.2.1"}])


def test_a_taken_port_is_named(start):
    with socket.create_server((LOOPBACK, 0)) as other, pytest.raises(InputError, match="another program uses"):
        start(port=other.getsockname()[1])


def test_a_multi_frame_ct_is_refused_and_not_silently_dropped(start):
    with associated(start(), uid.EnhancedCTImageStorage, uid.CTImageStorage, uid.MRImageStorage) as association:
        assert [context.abstract_syntax for context in association.rejected_contexts] == [uid.EnhancedCTImageStorage]


def test_the_answer_keeps_within_the_senders_pdu_limit(start):
    dose, sizes = BlockChest().dose, []
    handlers = [(evt.EVT_PDU_RECV, lambda event: event.pdu.pdu_type == 4 and sizes.append(event.pdu.pdu_length))]
    with associated(start(), dose.SOPClassUID, max_pdu=65, evt_handlers=handlers) as association:
        assert association.send_c_store(dose).Status == 0
    assert max(sizes) == 64


def test_an_object_must_keep_to_one_presentation_context(start):
    bench, plan = start(), BlockChest().plan
    with associated(bench, plan.SOPClassUID, uid.RTDoseStorage) as association:
        association.dul.socket.send(command(plan.SOPClassUID) + fragment(encode(plan, False, True), context=3))
        eventually(lambda: association.is_aborted or bench.rows(InstanceRow))
    assert bench.rows(InstanceRow) == []
