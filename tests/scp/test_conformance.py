"""The conformance statement's tables say what the code does."""

import re
import tomllib
from pathlib import Path

from pydicom import uid

from sequela.config import Dicom, Settings
from sequela.engine.dicom import limits
from sequela.engine.dicom.files import TRANSFER_SYNTAXES
from sequela.engine.dicom.headers import MODALITY_OF_CLASS
from sequela.scp import identifiers, messages, transport
from sequela.scp.retrieval import QUERY_CLASSES, REPORT_CLASSES
from sequela.scp.sender import PLAIN_SYNTAXES
from sequela.scp.stand_in import LOOPBACK
from sequela.scp.status import Status
from sequela.store.report_search import COUNT_KEYS, MATCHING_KEYS
from tests.scp.callers import associated

STATEMENT = (Path(__file__).parents[2] / "docs" / "conformance.md").read_text()


def table(heading):
    """The rows of the table whose first line starts so."""
    lines = re.search(rf"^\| {re.escape(heading)} .*\n.*\n((?:\|.*\n)+)", STATEMENT, re.MULTILINE)[1].splitlines()
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]


def test_sop_classes():
    roles = dict.fromkeys(("1.2.840.10008.1.1", *QUERY_CLASSES), "Answers") | dict.fromkeys(
        MODALITY_OF_CLASS, "Receives"
    )
    roles |= dict.fromkeys(REPORT_CLASSES, "Sends, serves") | {uid.SecondaryCaptureImageStorage: "Sends"}
    assert {sop_class: role for _, sop_class, role in table("SOP class")} == roles
    assert all(uid.UID(each).is_private or uid.UID(each).name == name for name, each, _ in table("SOP class"))


def test_transfer_syntaxes_and_that_the_listener_accepts_each(start):
    rows = table("Transfer syntax")
    assert tuple(syntax for _, syntax, _ in rows) == TRANSFER_SYNTAXES
    assert [syntax for _, syntax, use in rows if use == "Everything"] == PLAIN_SYNTAXES
    bench = start(readers=[{"ae_title": "PLANNING", "address": LOOPBACK}])
    for at, (_, syntax, use) in enumerate(rows):
        roles = ("Receives", "Answers") if use == "Everything" else ("Receives",)
        classes = [sop_class for _, sop_class, role in table("SOP class") if role in roles]
        with associated(bench, *classes, syntax=list(TRANSFER_SYNTAXES[at:][::-1])) as association:
            assert [context.transfer_syntax[0] for context in association.accepted_contexts] == [syntax] * len(classes)


def test_statuses():
    from_pynetdicom = {0xB000, 0xA702, 0xA801}
    rows = table("Status | C-STORE") + table("Status | C-FIND,")
    assert {int(row[0], 16) for row in rows} == set(Status) | from_pynetdicom


def test_limits():
    assert Dicom().max_object_mb == limits.MAX_FILE_MB
    assert {name: int(value.replace(",", "")) for name, value, _ in table("Limit")} == {
        "Associations at once (`max_associations`)": Dicom().max_associations,
        "Further connections from one address": transport.MAX_CONNECTIONS_BEYOND_ASSOCIATIONS,
        "MB in a PDU": transport.MAX_PDU_BYTES / 2**20,
        "MB in a command or query": messages.MAX_MESSAGE_BYTES / 2**20,
        "MB in an object (`max_object_mb`)": limits.MAX_FILE_MB,
        "MB in a deflated object, once inflated": limits.MAX_INFLATED_MB,
        "MB in one element, binary and private ones aside": limits.MAX_VALUE_MB,
        "Bytes in a name, id or label": limits.MAX_TEXT_BYTES,
        "Elements and sequence items": limits.MAX_ELEMENTS,
        "Nested sequences": limits.MAX_NESTING,
        "Points in one contour": limits.MAX_POINTS_IN_CONTOUR,
        "Contour points in all": limits.MAX_CONTOUR_POINTS,
        "Voxels, once decoded": limits.MAX_VOXELS,
        "UIDs in one key of a query": identifiers.MAX_UIDS_IN_KEY,
        "Values in another key": identifiers.MAX_VALUES_IN_KEY,
    }


def test_query_keys():
    above = set()
    for level, matching, returned in table("Level"):
        above = above - {"ModalitiesInStudy"} | set(matching.split(", "))
        assert (above, tuple(re.findall(r"\w+", returned))) == (set(MATCHING_KEYS[level]), COUNT_KEYS[level])
    assert [row[0] for row in table("Level")] == list(MATCHING_KEYS)


def test_the_example_settings_load():
    dicom = Settings.model_validate(tomllib.loads(re.search(r"```toml\n(.*?)```", STATEMENT, re.DOTALL)[1])).dicom
    assert dicom.tls.ca == dicom.move_destinations[0].tls.ca
