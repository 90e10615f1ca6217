"""C-FIND, C-GET and C-MOVE. Expected matches follow PS3.4 C.2.2.2."""

from itertools import count

import pytest
from pydicom import Dataset, uid
from pynetdicom import AE, build_role, evt
from pynetdicom.dsutils import encode
from sqlalchemy import insert, update

from sequela.engine.phantoms import BlockChest
from sequela.scp.retrieval import QUERY_CLASSES, REPORT_CLASSES
from sequela.scp.stand_in import LOOPBACK, free_port, stand_in_pacs
from sequela.store import audit
from sequela.store.catalogue import enter_report
from sequela.store.tables import PatientRow, PlanRow, RevisionRow
from tests.scp.callers import BareCaller, associated, command, fragment
from tests.workflow.bench import Pacs

FIND, MOVE, GET = QUERY_CLASSES
READERS = [{"ae_title": "VIEWER", "address": LOOPBACK}]
STUDIES = {
    1: ("A-1", "Müller^Jörg", "20250110", "0830", "ACC_1"),
    2: ("a-1", "Muller", "20250220", "101500.25", "ACC%[2]"),
    3: ("B-3", "Yamada^Tarou=山田^太郎=やまだ^たろう", "20250330", "23", "ACCX1"),
    4: ("C-4", "Иванова^Анна", "", "", ""),
}

pytestmark = pytest.mark.filterwarnings("ignore:Invalid value")


def dataset(**values):
    made = Dataset()
    made.update(values)
    return made


def add_report(bench, study, plan=None, revision=1, state="complete"):
    """Study 2.25.S has the series 2.25.S.P.R.N and the object 2.25.S.P.R.N.0; N is 1 for the SR and 2 for the PDF."""
    plan, (patient, name, date, time, accession) = plan or study, STUDIES[study]
    location = f"reports/{plan}/{revision}"
    (bench.store.root / location).mkdir(parents=True)
    for number, sop_class, modality in zip(count(1), REPORT_CLASSES, ("SR", "DOC")):
        series = f"2.25.{study}.{plan}.{revision}.{number}"
        made = dataset(SpecificCharacterSet="ISO_IR 192", PatientID=patient, PatientName=name, Modality=modality)
        made.update({"StudyInstanceUID": f"2.25.{study}", "StudyDate": date, "StudyTime": time})
        made.update({"AccessionNumber": accession, "SeriesInstanceUID": series, "SeriesNumber": number})
        made.update({"SOPClassUID": sop_class, "SOPInstanceUID": f"{series}.0", "InstanceNumber": revision})
        made.save_as(bench.store.root / location / f"{modality}.dcm", implicit_vr=True, enforce_file_format=True)
    with bench.store.writing() as session:
        session.merge(PatientRow(id=patient))
        texts = dict.fromkeys(("key", "patient_name", "label", "search_text"), str(plan))
        session.flush()
        session.merge(
            PlanRow(id=plan, patient_id=patient, state=state, revision=revision, created_at=0, updated_at=0, **texts)
        )
        row = {"plan_id": plan, "number": revision, "digest": "", "manifest": "", "clinical": {}, "created_at": 0}
        revision_id = session.scalar(insert(RevisionRow).values(state=state, **row).returning(RevisionRow.id))
        enter_report(session, revision_id, bench.store.root, location)


@pytest.fixture
def stocked(start):
    def stocked(**settings):
        bench = start(readers=READERS, **settings)
        for study in STUDIES:
            add_report(bench, study)
        return bench

    return stocked


def find(bench, level="STUDY", **keys):
    """The matches, and every status."""
    with associated(bench, FIND, calling="VIEWER") as association:
        query = dataset(**{"QueryRetrieveLevel": level, "SpecificCharacterSet": "ISO_IR 192", **keys})
        answers = list(association.send_c_find(query, FIND))
    return [match for _, match in answers if match], [status.Status for status, _ in answers]


def studies(bench, **keys):
    matches, statuses = find(bench, **keys)
    assert statuses == [0xFF00] * len(matches) + [0]
    return sorted(int(match.StudyInstanceUID[-1]) for match in matches)


def get(bench, level, on_object=lambda _association: None, **keys):
    """The instance UIDs that came, and the last status."""
    stored = []

    def keep(event):
        stored.append(event.dataset.SOPInstanceUID)
        on_object(event.assoc)
        return 0

    options = {"ext_neg": [build_role(each, scp_role=True) for each in REPORT_CLASSES], "calling": "VIEWER"}
    with associated(bench, GET, *REPORT_CLASSES, evt_handlers=[(evt.EVT_C_STORE, keep)], **options) as association:
        *_, (status, _) = association.send_c_get(dataset(QueryRetrieveLevel=level, **keys), GET)
    return stored, status


def move(bench, destination, level="STUDY", **keys):
    with associated(bench, MOVE, calling="VIEWER") as association:
        *_, (status, _) = association.send_c_move(dataset(QueryRetrieveLevel=level, **keys), destination, MOVE)
    return status


MATCHES = [
    ({"PatientID": ""}, [1, 2, 3, 4]),
    ({"AccessionNumber": "*", "StudyDate": "*"}, [1, 2, 3, 4]),
    ({"PatientID": "A-1"}, [1]),
    ({"PatientID": "A*"}, [1]),
    ({"PatientID": "?-1"}, [1, 2]),
    ({"PatientID": "' OR ''='"}, []),
    ({"AccessionNumber": "ACC_*"}, [1]),
    ({"AccessionNumber": "ACC%[2*"}, [2]),
    ({"AccessionNumber": "*%1"}, []),
    ({"PatientName": "MÜLLER^JÖRG^^"}, [1]),
    ({"PatientName": "Mu\u0308ller*"}, [1]),
    ({"PatientName": "M?ller^*^*"}, [1, 2]),
    ({"PatientName": "Mul"}, []),
    ({"PatientName": "Mul^*"}, []),
    ({"PatientName": "山田^太郎"}, [3]),
    ({"PatientName": "yamada^tarou"}, [3]),
    ({"PatientName": STUDIES[3][1]}, [3]),
    ({"PatientName": "Müller*", "SpecificCharacterSet": "ISO_IR 100"}, [1]),
    ({"PatientName": "иванова*", "SpecificCharacterSet": "ISO_IR 144"}, [4]),
    ({"PatientName": "*山田*", "SpecificCharacterSet": ["", "ISO 2022 IR 87"]}, [3]),
    ({"StudyDate": "20250220"}, [2]),
    ({"StudyDate": "20250220-"}, [2, 3]),
    ({"StudyDate": "-20250220"}, [1, 2]),
    ({"StudyDate": "20250111-20250329"}, [2]),
    ({"StudyTime": "083000"}, [1]),
    ({"StudyTime": "-1015"}, [1, 2]),
    ({"StudyTime": "101500.1-230000"}, [2, 3]),
    ({"StudyInstanceUID": ["2.25.1", "2.25.3", "2.25.9"]}, [1, 3]),
    ({"StudyInstanceUID": "2.25.*"}, []),
    ({"ModalitiesInStudy": ["CT", "SR"], "PatientID": "B-3"}, [3]),
    ({"ModalitiesInStudy": "CT"}, []),
]


def test_matching(stocked, database_url):
    bench = stocked(url=database_url)
    assert [(keys, studies(bench, **keys)) for keys, _ in MATCHES] == MATCHES


def test_each_level_returns_its_keys(stocked, database_url):
    bench = stocked(url=database_url)
    add_report(bench, 1, plan=9)
    (study,), _ = find(bench, PatientID="A-1", StudyDate="", ModalitiesInStudy="SR", NumberOfStudyRelatedInstances=None)
    assert (study.StudyDate, study.ModalitiesInStudy, study.NumberOfStudyRelatedInstances) == (
        "20250110",
        ["DOC", "SR"],
        4,
    )
    assert (study.QueryRetrieveLevel, study.RetrieveAETitle, "PatientName" in study) == ("STUDY", "SEQUELA", False)
    series, _ = find(bench, "SERIES", StudyInstanceUID="2.25.1", Modality="DOC", NumberOfSeriesRelatedInstances=None)
    found = sorted((each.SeriesInstanceUID, each.NumberOfSeriesRelatedInstances) for each in series)
    assert found == [("2.25.1.1.1.2", 1), ("2.25.1.9.1.2", 1)]
    (image,), statuses = find(
        bench, "IMAGE", SeriesInstanceUID="2.25.1.9.1.1", InstanceNumber="01", SOPClassUID="", Rows=None
    )
    assert (image.SOPInstanceUID, image.SOPClassUID) == ("2.25.1.9.1.1.0", uid.ComprehensiveSRStorage)
    assert statuses == [0xFF01, 0]


@pytest.mark.parametrize(("study", "answered_in"), [(1, "ISO_IR 100"), (2, None), (3, "ISO_IR 192"), (4, "ISO_IR 192")])
def test_names_come_back_whole(stocked, study, answered_in):
    (match,), _ = find(stocked(), PatientID=STUDIES[study][0], PatientName="", SpecificCharacterSet="ISO_IR 100")
    assert (match.PatientName, match.get("SpecificCharacterSet")) == (STUDIES[study][1], answered_in)


def test_only_released_reports_are_served_and_old_ones_only_by_their_uid(stocked):
    bench, chest = stocked(), BlockChest()
    bench.receive(*chest.datasets)
    add_report(bench, 1, revision=2)
    add_report(bench, 2, revision=2, state="unconfirmed")
    with bench.store.writing() as session:
        session.execute(update(PlanRow).filter_by(id=3).values(state="held"))
    assert studies(bench) == [1, 4]
    everything = ["2.25.1", "2.25.2", "2.25.3", chest.plan.StudyInstanceUID]
    assert get(bench, "STUDY", StudyInstanceUID=everything)[0] == ["2.25.1.1.2.1.0", "2.25.1.1.2.2.0"]
    named = ["2.25.1.1.1.1.0", "2.25.2.2.2.1.0", chest.ct[0].SOPInstanceUID]
    assert get(bench, "IMAGE", SOPInstanceUID=named)[0] == ["2.25.1.1.1.1.0"]
    assert get(bench, "SERIES", SeriesInstanceUID="2.25.2.2.2.1")[0] == []
    assert find(bench, "IMAGE", SOPInstanceUID="2.25.2.2.2.1.0")[0] == []


def test_a_bad_query_is_refused_and_never_sends_everything(stocked):
    bench = stocked()
    assert find(bench, "PATIENT")[1] == find(bench, StudyDate="2025")[1] == [0xA900]
    for keys in {}, {"StudyInstanceUID": ""}, {"StudyInstanceUID": "*"}, {"PatientID": "A-1"}:
        stored, status = get(bench, "STUDY", **keys)
        assert (stored, status.Status, "needs a StudyInstanceUID" in status.ErrorComment) == ([], 0xA900, True)
    assert get(bench, "STUDY", StudyInstanceUID="2.25.1", PatientID="B-3")[0] == []


def test_only_named_readers_may_ask_and_they_may_not_store(stocked, caplog):
    bench = stocked(senders=[{"ae_title": "PLANNING", "address": LOOPBACK}])
    for calling, accepted in ("PLANNING", [uid.CTImageStorage]), ("VIEWER", list(QUERY_CLASSES)):
        with associated(bench, uid.CTImageStorage, *QUERY_CLASSES, calling=calling) as association:
            assert [context.abstract_syntax for context in association.accepted_contexts] == accepted
    assert "not under [[dicom.readers]]" in caplog.text
    with BareCaller(bench.address, uid.CTImageStorage) as caller:
        caller.socket.sendall(
            command(FIND, 0x0020) + fragment(encode(dataset(QueryRetrieveLevel="STUDY"), False, True))
        )
        assert caller.answer() is None
    with BareCaller(bench.address, uid.ComprehensiveSRStorage, calling="VIEWER") as caller:
        caller.sop_class = uid.RTPlanStorage
        assert caller.store(encode(BlockChest().plan, False, True)).Status == 0x0122


def test_by_default_nobody_may_ask(start):
    with associated(start(), *QUERY_CLASSES, calling="VIEWER") as association:
        assert association.accepted_contexts == []


def test_a_move_goes_only_to_named_destinations_and_is_audited(stocked):
    pacs, originators, viewer = Pacs(), [], AE("VIEWER")
    for sop_class in REPORT_CLASSES:
        viewer.add_supported_context(sop_class)
    note = (evt.EVT_C_STORE, lambda event: originators.append(event.request.MoveOriginatorApplicationEntityTitle) or 0)
    server = viewer.start_server((LOOPBACK, 0), block=False, evt_handlers=[note])
    ports = {"VIEWER": server.server_address[1], "AWAY": free_port()}
    peers = [{"ae_title": title, "host": LOOPBACK, "port": port} for title, port in ports.items()]
    with stand_in_pacs(pacs) as destination:
        bench = stocked(destinations=[destination], move_destinations=peers)
        assert move(bench, "STRANGER", StudyInstanceUID="2.25.1").Status == 0xA801
        assert move(bench, "AWAY", StudyInstanceUID="2.25.1").Status == 0xA801
        assert move(bench, "VIEWER", "SERIES", SeriesInstanceUID="2.25.3.3.1.2").Status == 0
        pacs.statuses = [0xA700]
        partly = move(bench, "PACS", StudyInstanceUID="2.25.1")
    server.shutdown()
    assert (partly.Status, partly.NumberOfFailedSuboperations, pacs.modalities) == (0xB000, 1, ["DOC"])
    assert "NumberOfRemainingSuboperations" not in partly
    assert originators == ["VIEWER"]
    (entry,) = audit.entries(bench.store, patient_id="B-3")
    assert (entry.who, entry.kind, entry.plan_id) == (f"VIEWER at {LOOPBACK}", "download", 3)
    assert entry.what == "Retrieved the PDF of revision 1 by C-MOVE to VIEWER"


def test_a_lost_file_fails_alone(stocked):
    bench = stocked()
    (bench.store.root / "reports/1/1/SR.dcm").unlink()
    stored, status = get(bench, "STUDY", StudyInstanceUID="2.25.1")
    assert (stored, status.Status, status.NumberOfFailedSuboperations) == (["2.25.1.1.1.2.0"], 0xB000, 1)


def test_cancel(stocked, monkeypatch):
    bench = stocked()
    stored, status = get(
        bench,
        "STUDY",
        lambda association: association.send_c_cancel(1, query_model=GET),
        StudyInstanceUID=["2.25.1", "2.25.2"],
    )
    assert (len(stored), status.Status, status.NumberOfRemainingSuboperations) == (1, 0xFE00, 3)

    # Matches without end, so that only the cancel can stop them.
    class Endless(list):
        def __iter__(self):
            return ({"StudyInstanceUID": f"2.25.{number}"} for number in count())

    monkeypatch.setattr("sequela.store.report_search.find", lambda *_: Endless())
    with BareCaller(bench.address, FIND, calling="VIEWER") as caller:
        caller.socket.sendall(
            command(FIND, 0x0020) + fragment(encode(dataset(QueryRetrieveLevel="STUDY"), False, True))
        )
        assert caller.answer().Status == 0xFF00
        caller.socket.sendall(command(FIND, 0x0FFF, CommandDataSetType=0x0101, MessageIDBeingRespondedTo=7))
        while (status := caller.answer().Status) == 0xFF00:
            pass
    assert status == 0xFE00
