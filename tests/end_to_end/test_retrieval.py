"""dcmtk finds and retrieves a report that the node made."""

import subprocess

from pydicom import dcmread

from sequela.engine.phantoms import BlockChest, Patient
from sequela.scp.stand_in import LOOPBACK, free_port
from sequela.store import audit
from sequela.workflow.reports import get_report
from tests.end_to_end.private_network import NO_DELAY, in_private_network
from tests.end_to_end.services import eventually
from tests.end_to_end.serving import serving, write_settings


@in_private_network
def test_findscu_getscu_and_movescu(request, program, tmp_path):
    port, chest = free_port(), BlockChest(patient=Patient("MRN-7", "Müller^Jörg"))
    config = write_settings(tmp_path, **{"grouping.settle_s": 0})
    with config.open("a") as file:
        file.write(f'\ndicom.readers = [{{ae_title = "VIEWER", address = "{LOOPBACK}"}}]')
        file.write(f'\ndicom.move_destinations = [{{ae_title = "VIEWER", host = "{LOOPBACK}", port = {port}}}]')

    def run(tool, *options, calling="VIEWER", **keys):
        """The objects that it wrote."""
        folder = tmp_path / f"out{len(list(tmp_path.glob('out*')))}"
        folder.mkdir()
        command = [program(tool), "--study", "--aetitle", calling, "--call", "SEQUELA", *options]
        command += [word for key, value in keys.items() for word in ("-k", f"{key}={value}")]
        command += [LOOPBACK, str(node.settings.dicom.port)]
        assert (subprocess.run(command, cwd=folder, env=NO_DELAY, check=False).returncode == 0) == (calling == "VIEWER")
        return sorted((dcmread(path) for path in folder.iterdir()), key=lambda each: each.get("Modality", ""))

    with serving(config, "receiver", "worker") as node:
        node.push(chest.datasets)
        (plan,) = eventually(lambda: [plan for plan in node.plans() if plan.state in ("complete", "cautions")])
        report = get_report(node.node, plan.id)
        pdf, sr = dcmread(report.path("pdf.dcm")), dcmread(report.path("sr.dcm"))

        by_name = {"QueryRetrieveLevel": "STUDY", "SpecificCharacterSet": "ISO_IR 192", "PatientName": "MÜL*"}
        (study,) = run("findscu", "--extract", **by_name, ModalitiesInStudy="")
        assert (study.PatientName, study.ModalitiesInStudy) == ("Müller^Jörg", ["DOC", "SR"])
        assert run("findscu", "--extract", calling="STRANGER", **by_name) == []
        in_study = {"StudyInstanceUID": chest.plan.StudyInstanceUID}
        (series,) = run("findscu", "--extract", QueryRetrieveLevel="SERIES", Modality="SR", **in_study)
        in_series = {**in_study, "SeriesInstanceUID": series.SeriesInstanceUID}
        (image,) = run("findscu", "--extract", QueryRetrieveLevel="IMAGE", SOPInstanceUID="", **in_series)

        assert run("getscu", QueryRetrieveLevel="STUDY", **in_study) == [pdf, sr]
        assert run("getscu", QueryRetrieveLevel="IMAGE", SOPInstanceUID=image.SOPInstanceUID, **in_series) == [sr]
        to_itself = "--move", "VIEWER", "--port", str(port)
        assert run("movescu", *to_itself, QueryRetrieveLevel="STUDY", **in_study) == [pdf, sr]
        assert run("movescu", *to_itself, QueryRetrieveLevel="SERIES", **in_series) == [sr]
        assert len(audit.entries(node.node.store, patient_id="MRN-7", kind="download")) == 6
        assert "MRN-7" not in node.log
