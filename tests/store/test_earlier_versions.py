import json
import tarfile
import time

import pytest
from pydicom import dcmread

from sequela import __version__
from sequela.engine.dicom.manifest import Manifest
from sequela.store.instances import headers_for_grouping
from sequela.store.tables import PatientRow, RevisionRow
from sequela.workflow import features, grouping, queue, reports, resolving
from tests.end_to_end.serving import numbered_plan
from tests.store.make_fixture import FEATURES, FOLDER, described
from tests.workflow.bench import open_bench


@pytest.mark.parametrize("name", sorted({f"{__version__}.tar.xz", *(path.name for path in FOLDER.glob("*.tar.xz"))}))
def test_a_store_of_each_release_opens_whole_and_goes_on(tmp_path, pacs, name):
    with tarfile.open(FOLDER / name) as archive:
        archive.extractall(tmp_path, filter="data")
    expected = json.loads((tmp_path / "expected.json").read_text())

    with open_bench(tmp_path, destinations=[pacs.destination], features=FEATURES) as bench:
        for patient in bench.rows(PatientRow):
            with bench.store.reading() as session:
                headers = headers_for_grouping(session, patient.id)
            assert [dcmread(bench.store.root / each.location).SOPInstanceUID for each in headers] == [
                each.uid for each in headers
            ]
            grouping.regroup(bench.node, patient.id, time.time())  # an upgrade alone must revise nothing
        found = described(bench)
        assert found["rows"].items() >= expected.pop("rows").items()
        assert {key: found[key] for key in expected} == expected
        with bench.store.reading() as session:
            assert all(Manifest.model_validate_json(row.manifest).ct for row in session.query(RevisionRow))
        assert [stored.name for stored in features.features_of(bench.node, 1).sets if stored.values] == ["dvh"]
        features.export_features(bench.node, 1, tmp_path / "features.csv", "Kim")
        assert expected["plans"]["1"][0] in (tmp_path / "features.csv").read_text()

        reports.resend(bench.node, 1, [], "Kim")
        resolving.resolve(bench.node, 2, {"dose_scale_gy": 1}, "Kim")
        bench.receive(numbered_plan(3).ct[3])
        bench.group()
        bench.work()
        assert {plan.state for plan in queue.find_plans(bench.node)} <= {"complete", "cautions"}
    assert sorted(pacs.modalities) == ["DOC"] * 4 + ["SR"] * 4
    assert expected["reports"][0][1] in [dataset.SOPInstanceUID for dataset in pacs.stored]
