import pytest

from sequela.engine.errors import InputError
from sequela.store import retention
from sequela.store.tables import SENDABLE
from sequela.workflow import aliases, queue, resolving
from tests.end_to_end.serving import write_settings
from tests.web.site import chest
from tests.workflow.bench import open_bench


@pytest.fixture
def site(tmp_path):
    with open_bench(tmp_path, aliases={"Heart": ["OAR 3"]}) as bench:
        bench.process(*chest("A", rois={"Lung_R": "OAR 1", "Heart": "OAR 3"}))
        yield bench


@pytest.mark.parametrize(
    "rois",
    [{"Lung_R": ["Lung_L"]}, {"Lung_R": ["OAR 3"]}, {"Lung_R": ["OAR 1"], "Lungs": ["OAR 1"]}],
    ids=["sides swapped", "another organ's alias", "one ROI for two organs"],
)
def test_an_alias_never_changes_what_a_name_means(site, rois):
    with pytest.raises(InputError, match=r"for every later patient|cannot be both"):
        resolving.resolve(site.node, 1, {"rois": rois}, "Kim", keep_aliases=True)
    assert aliases.kept_aliases(site.node) == resolving.decisions(site.node, 1) == []


def test_the_command_lists_the_rois_and_tells_a_patient_id_from_a_plan_number(site, tmp_path, sequela):
    config = write_settings(tmp_path)
    assert "'OAR 1'" in sequela("resolve", 1, "--config", config).stdout.partition("Its ROIs:")[2]
    assert "`sequela status MRN-1` finds it" in sequela("resolve", "MRN-1", "--config", config, status=2).stderr


def test_a_report_with_no_risk_for_want_of_an_roi_needs_a_person(site):
    def needing():
        return [plan.id for plan in queue.find_plans(site.node, needs_a_person=True)], queue.overview(
            site.node
        ).needs_a_person

    assert site.plan.state in SENDABLE and needing() == ([1], 1)
    assert retention.drop_old_images(site.store, days=-1) == 0
    resolving.resolve(site.node, 1, {"rois": {"Lung_R": ["OAR 1"]}}, "Kim")
    with pytest.raises(InputError, match="cannot be both"):
        resolving.resolve(site.node, 1, {"rois": {"Lung_L": ["OAR 1"]}}, "Kim")
    site.work()
    assert site.plan.state in SENDABLE and needing() == ([], 0)
