"""Seeded mutation of files, of the bytes on the wire and of queries. FUZZ_SEEDS=50 makes a longer run."""

import logging
import os
import socket
import threading
from contextlib import suppress
from io import BytesIO
from random import Random

import pytest
from pydicom import uid
from pynetdicom.dsutils import encode

from sequela.engine.assess import assess
from sequela.engine.dicom.files import DamagedFile, read_dataset
from sequela.engine.dicom.grouping import group
from sequela.engine.dicom.reading import read_header
from sequela.engine.phantoms import BlockChest, Patient, write
from sequela.scp.retrieval import QUERY_CLASSES
from tests.end_to_end.services import eventually
from tests.scp.callers import BareCaller, association_request, command, echo, fragment, is_dropped, pdu
from tests.scp.damage import file_bytes, in_every_syntax, mutated, with_a_wrong_value
from tests.scp.test_queries import MATCHES, READERS, dataset

PATIENT = Patient("MRN-424242", "Quixotte^Zebedee")
OBJECTS = {
    "CT": lambda chest: chest.ct[12],
    "RTSTRUCT": lambda chest: chest.structure_set,
    "RTPLAN": lambda chest: chest.plan,
    "RTDOSE": lambda chest: chest.dose,
}

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def tries(count):
    return map(Random, range(count * int(os.environ.get("FUZZ_SEEDS", 1))))


@pytest.mark.parametrize("modality", OBJECTS)
def test_a_damaged_file_is_refused_or_its_plan_gets_an_outcome(modality, tmp_path):
    chest, path, outcomes = BlockChest(patient=PATIENT), tmp_path / "damaged.dcm", set()
    others = [read_header(each, str(each)) for each in write(chest.without(OBJECTS[modality](chest)), tmp_path)]
    samples = in_every_syntax(lambda: OBJECTS[modality](BlockChest(patient=PATIENT)))
    for random in tries(60):
        path.write_bytes(random.choice((mutated, with_a_wrong_value))(random.choice(samples), random))
        try:
            header = read_header(path, str(path))
        except DamagedFile as error:
            assert "424242" not in str(error) and "Quix" not in str(error)
            outcomes.add("refused")
            continue
        for plan in group([*others, header] if header else others):
            outcomes.add(assess(plan.manifest).status if plan.manifest else plan.state)
    assert "refused" in outcomes and len(outcomes) > 1


@pytest.mark.parametrize("undefined_lengths", [False, True])
def test_a_file_is_never_read_with_part_of_an_element(undefined_lengths):
    plan = BlockChest().plan
    for element in plan.iterall():
        for item in element.value if element.VR == "SQ" else ():
            element.is_undefined_length = item.is_undefined_length_sequence_item = undefined_lengths
    content, read = file_bytes(plan), 0
    whole = read_dataset(BytesIO(content))
    for end in range(400, len(content)):
        with suppress(DamagedFile):
            assert all(element == whole[element.tag] for element in read_dataset(BytesIO(content[:end])))
            read += 1
    assert 0 < read <= 2 * len(plan)  # only a cut between two outermost elements cannot be seen


def test_damage_on_the_wire_ends_one_connection_and_leaves_nothing(start, caplog):
    bench, threads = start(), threading.active_count() + 1
    talk = association_request(uid.RTPlanStorage, uid.ExplicitVRLittleEndian)
    plan = command(uid.RTPlanStorage) + fragment(encode(BlockChest().plan, False, True)) + pdu(5, bytes(4))
    for random in tries(100):
        with socket.create_connection(bench.address, timeout=120) as connection, suppress(ConnectionError):
            if random.random() < 0.4:
                connection.sendall(mutated(talk, random))
            else:
                connection.sendall(talk)
                connection.recv(4096)
                connection.sendall(mutated(plan[:200], random) + plan[200:])
            with suppress(OSError):
                connection.shutdown(socket.SHUT_WR)
            assert is_dropped(connection)
    assert echo(bench)
    assert eventually(lambda: threading.active_count() <= threads and not list(bench.intake.incoming.iterdir()))
    assert [each for each in caplog.records if each.name.startswith("sequela") and each.levelno >= logging.ERROR] == []


def test_a_damaged_query_is_answered_or_refused(start, database_url):
    bench, find, statuses = start(url=database_url, readers=READERS), QUERY_CLASSES[0], set()
    with BareCaller(bench.address, find, calling="VIEWER") as caller:
        for random in tries(150):
            keys = {"QueryRetrieveLevel": "STUDY", "SpecificCharacterSet": "ISO_IR 192", **random.choice(MATCHES)[0]}
            caller.socket.sendall(
                command(find, 0x0020) + fragment(mutated(encode(dataset(**keys), False, True), random))
            )
            statuses.add(caller.answer().Status)
    assert statuses == {0, 0xA900}
