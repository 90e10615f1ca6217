"""A real Orthanc that forwards all it stores, the node's own reports included."""

from sequela.config import Destination
from sequela.engine.phantoms import BlockChest
from sequela.scp.sender import send
from sequela.scp.stand_in import LOOPBACK
from sequela.store.tables import InstanceRow, JobRow, PatientRow, RevisionRow
from tests.end_to_end.private_network import Orthanc, in_private_network
from tests.end_to_end.services import eventually
from tests.end_to_end.serving import serving, write_settings

FORWARD_ALL = "function OnStoredInstance(id) SendToModality(id, 'sequela') end"


@in_private_network
def test_reports_that_come_back_cause_no_loop(request, program, tmp_path):
    orthanc, chest, rule = Orthanc(), BlockChest(), tmp_path / "forward.lua"
    rule.write_text(FORWARD_ALL)
    pacs = Destination(name="pacs", ae_title="ORTHANC", host=LOOPBACK, port=orthanc.port, send=("sr", "pdf", "sc"))
    config = write_settings(tmp_path, pacs, **{"grouping.settle_s": 0})
    with config.open("a") as file:
        for role in "senders", "readers":
            file.write(f'\n[[dicom.{role}]]\nae_title = "ORTHANC"\naddress = "{LOOPBACK}"')

    def reports():
        found = orthanc.ask("/series?expand")
        return {
            s["MainDicomTags"]["Modality"]: s["Instances"] for s in found if "Sequela risk" in str(s["MainDicomTags"])
        }

    def is_at_rest():
        return all(job["State"] in ("Success", "Failure") for job in orthanc.ask("/jobs?expand"))

    with serving(config, "receiver", "worker") as node:
        known = {"DicomModalities": {"sequela": ["SEQUELA", LOOPBACK, node.settings.dicom.port]}}
        with orthanc.running(
            program("Orthanc"), tmp_path / "orthanc", LuaScripts=[str(rule)], JobsHistorySize=99, **known
        ):
            send(chest.datasets, pacs, "PLANNING")
            node.delivered()
            stored = reports()
            assert {modality: len(stored[modality]) for modality in ("SR", "DOC")} == {"SR": 1, "DOC": 1}
            assert len(stored) == 3
            node.wait_for_log("Dropped an object from 'ORTHANC'", sum(map(len, stored.values())))

            # Orthanc can also ask for them.
            query = orthanc.ask(
                "/modalities/sequela/query", {"Level": "Study", "Query": {"PatientID": chest.patient.id}}
            )
            assert orthanc.ask(f"{query['Path']}/answers") == ["0"]
            orthanc.ask(f"{query['Path']}/retrieve", {"TargetAet": "ORTHANC", "Synchronous": True})

            eventually(lambda: is_at_rest() and all(row.group_at is None for row in node.rows(PatientRow)))
            assert {job["State"] for job in orthanc.ask("/jobs?expand")} == {"Success"}
            assert reports() == stored
            assert len(node.rows(InstanceRow)) == len(chest.datasets)
            assert len(node.rows(RevisionRow)) == len(node.rows(JobRow, kind="deliver")) == 1
