"""A course as a plan of its own in the node, on SQLite and PostgreSQL."""

import json

import pytest

from sequela.engine.errors import InputError
from sequela.engine.features.columns import FRACTIONS, LUNG_MEAN_DOSE
from sequela.engine.phantoms import BlockChest, Patient, answers
from sequela.engine.phantoms.block_chest import TOTAL
from sequela.engine.tables import read_table
from sequela.reports.comparison.files import comparison_pdf
from sequela.store import retention
from sequela.store.erasure import erase_patient
from sequela.store.tables import JobRow, PlanRow
from sequela.store.tables.courses import CourseRow
from sequela.workflow import clinical, cohort, courses, resolving
from sequela.workflow.comparing import compare_plans
from sequela.workflow.queue import find_plans, plan_status
from sequela.workflow.reports import get_report
from tests.courses.plans import planned, scanned
from tests.end_to_end.serving import write_settings
from tests.workflow.bench import open_bench

LUNGS = "Lungs-GTV"
CHEST = BlockChest()
PRIMARY, BOOST = planned(CHEST, "Primary", 46, 23), planned(CHEST, "Boost", 14, 7)


def settle(bench, *datasets):
    """Twice, since a course goes on only once its parts are assessed. Returns the plans' numbers by label."""
    bench.receive(*datasets)
    for _ in range(2):
        bench.group()
        bench.work()
    return {plan.label: plan.id for plan in find_plans(bench.node)}


def course_reports(pacs):
    """An object that is sent again under its own UID is still one object."""
    stored = {each.SOPInstanceUID: each for each in pacs.stored}
    return [each for each in stored.values() if each.Modality == "SR" and "+" in each.SeriesDescription]


def lung_gy(bench, plan_id):
    return get_report(bench.node, plan_id).assessment().organs[LUNGS].mean_gy


def test_a_course_is_added_on_request_and_follows_its_parts(bench, pacs):
    node, ids = bench.node, settle(bench, *scanned(CHEST), *PRIMARY, *BOOST)
    assert set(ids) == {"Primary", "Boost"}, "nothing is added unasked"
    assert [each.sum_looks_due for each in courses.relatives(node, ids["Primary"])] == [True]

    course = courses.add_up(node, [ids["Boost"], ids["Primary"]], "ann")
    assert courses.add_up(node, [ids["Primary"], ids["Boost"]], "ann") == course
    settle(bench)
    assert lung_gy(bench, course) == pytest.approx(answers()[LUNGS].mean_gy, rel=0.01)
    assert len(course_reports(pacs)) == 1
    assert not any(each.sum_looks_due for plan in (*ids.values(), course) for each in courses.relatives(node, plan))

    recalculated = planned(CHEST, "Boost", 14, 7, dose=TOTAL * (15 / 60))[1]
    recalculated.SOPInstanceUID = recalculated.file_meta.MediaStorageSOPInstanceUID = BOOST[1].SOPInstanceUID
    bench.receive(recalculated)
    bench.group()
    with pytest.raises(InputError, match="no current report"):
        get_report(node, course)
    settle(bench)
    assert lung_gy(bench, course) == pytest.approx(61 / 60 * answers()[LUNGS].mean_gy, rel=0.002)
    assert [part.revision for part in get_report(node, course).assessment().plan.parts] == [1, 2]

    clinical.set_factors(node, CHEST.patient.id, {"smoking": "current"}, "ann")
    settle(bench)
    first, second, third = course_reports(pacs)
    [predecessor] = third.PredecessorDocumentsSequence[0].ReferencedSeriesSequence[0].ReferencedSOPSequence
    assert predecessor.ReferencedSOPInstanceUID == second.SOPInstanceUID != first.SOPInstanceUID
    assert any(each.inputs.get("Smoking") == "current" for each in get_report(node, course).assessment().predictions)

    erase_patient(bench.store, CHEST.patient.id, "ann")
    assert bench.rows(CourseRow) == bench.rows(PlanRow) == []


def test_a_course_can_be_marked_as_treated_undone_and_added_again(bench, pacs):
    node, ids = bench.node, settle(bench, *scanned(CHEST), *PRIMARY, *BOOST)
    course = courses.add_up(node, list(ids.values()), "ann")
    bench.work("assess")
    cohort.mark_treated(node, course, True, "ann")
    assert cohort.is_treated(node, course)

    courses.undo(node, course, "bob")
    clinical.set_factors(node, CHEST.patient.id, {"smoking": "never"}, "ann")
    settle(bench)
    status = plan_status(node, course)
    assert (status.state, status.reasons[0]["code"], status.revision) == ("ignored", "course_undone", 1)
    assert [job.state for job in bench.rows(JobRow, plan_id=course, kind="deliver")] == ["cancelled"]
    assert course_reports(pacs) == [] and not cohort.is_treated(node, course)
    for plan_id in course, ids["Boost"]:
        with pytest.raises(InputError, match="no sum to undo"):
            courses.undo(node, plan_id, "bob")

    cohort.mark_treated(node, ids["Primary"], True, "ann")
    assert courses.add_up(node, list(ids.values()), "ann") == course
    assert cohort.is_treated(node, course) and not cohort.is_treated(node, ids["Primary"])
    settle(bench)
    assert [report.InstanceNumber for report in course_reports(pacs)] == [2]


@pytest.fixture
def embedded(tmp_path):
    with open_bench(tmp_path) as bench:
        yield bench


def test_a_course_waits_while_a_part_is_held_and_takes_a_further_boost(embedded):
    node, ids = embedded.node, settle(embedded, *scanned(CHEST), *PRIMARY, *BOOST)
    course = courses.add_up(node, list(ids.values()), "ann")
    second_dose = planned(CHEST, "Boost", 14, 7, dose=TOTAL * (15 / 60))[1]
    settle(embedded, second_dose)
    status = plan_status(node, course)
    assert (status.state, status.revision) == ("waiting", None)
    assert f"Plan {ids['Boost']} ('Boost') is held" in status.reasons[0]["message"]
    with pytest.raises(InputError, match="is held"):
        courses.add_up(node, list(ids.values()), "ann")

    resolving.resolve(node, ids["Boost"], {"dose_uids": [BOOST[1].SOPInstanceUID]}, "ann")
    ids = settle(embedded, *planned(CHEST, "Boost 2", 6, 3))
    assert plan_status(node, course).state == "complete"
    cohort.mark_treated(node, course, True, "ann")
    longer = courses.add_up(node, [course, ids["Boost 2"], ids["Boost"]], "ann")
    assert cohort.is_treated(node, longer) and not cohort.is_treated(node, course)
    settle(embedded)
    assert plan_status(node, longer).label == "Primary + Boost + Boost 2"
    assert lung_gy(embedded, longer) == pytest.approx(1.1 * answers()[LUNGS].mean_gy, rel=0.01)


def test_what_cannot_be_added_is_refused_and_leaves_no_plan(embedded):
    rescan, stranger = BlockChest("rescan"), BlockChest("2", Patient("OTHER"))
    ids = settle(
        embedded, *scanned(CHEST), *PRIMARY, *scanned(rescan), *planned(rescan, "B", 14, 7), *stranger.datasets
    )
    for other, words in (ids["B"], "different CTs"), (ids["Blocks"], "another patient"), (ids["Primary"], "2 to 10"):
        with pytest.raises(InputError, match=words):
            courses.add_up(embedded.node, [ids["Primary"], other], "ann")
    assert len(embedded.rows(PlanRow)) == 3
    [other] = courses.relatives(embedded.node, ids["Primary"])
    assert (other.can_add, other.sum_looks_due, other.can_compare) == (False, False, True)


def test_the_commands_work_on_the_nodes_plans(embedded, tmp_path, sequela):
    ids = settle(embedded, *scanned(CHEST), *PRIMARY, *BOOST, *planned(CHEST, "One phase", 62, 31))
    config = ("--config", write_settings(tmp_path, data_dir=str(embedded.store.root)))
    course = int(sequela("sum", ids["Primary"], ids["Boost"], *config).stdout)
    settle(embedded)
    done = sequela("compare", "--stored", course, "--stored", ids["One phase"], "--json", "--out", tmp_path, *config)
    [mean] = (
        row for row in json.loads(done.stdout)["metrics"] if (row["structure"], row["metric"]) == (LUNGS, "Dmean")
    )
    assert mean["plans"][1]["change"] == lung_gy(embedded, ids["One phase"]) - lung_gy(embedded, course)
    again = comparison_pdf(*compare_plans(embedded.node, [course, ids["One phase"]], "ann", "download"))
    assert again == next(tmp_path.glob("*.pdf")).read_bytes(), "the same reports make the same document"
    sequela("sum", "--undo", course, *config)
    assert plan_status(embedded.node, course).state == "ignored"


@pytest.fixture
def extracting(tmp_path):
    with open_bench(tmp_path, features={"sets": ["dvh"]}) as bench:
        yield bench


def cohort_row(bench, folder):
    """The one patient's label, fractions and mean lung dose."""
    settle(bench)
    bench.work("extract")
    cohort.export_cohort(bench.node, folder / "cohort.csv", "ann")
    table = read_table(folder / "cohort.csv")
    return *table.texts("plan_label"), *table.numbers(FRACTIONS), *table.numbers(LUNG_MEAN_DOSE)


def test_the_cohort_has_the_whole_course_and_follows_a_choice_about_a_part(extracting, tmp_path):
    relative = planned(CHEST, "Boost", 14, 7, dose=TOTAL * (1 / 60), DoseUnits="RELATIVE")
    node, ids = extracting.node, settle(extracting, *scanned(CHEST), *PRIMARY, *relative)
    resolving.resolve(node, ids["Boost"], {"dose_scale_gy": 14}, "ann")
    settle(extracting)
    course, whole_gy = courses.add_up(node, list(ids.values()), "ann"), answers()[LUNGS].mean_gy
    assert cohort_row(extracting, tmp_path) == ("Primary + Boost", 30, pytest.approx(whole_gy, rel=0.01))
    with pytest.raises(InputError, match=f"only a part of the course {course}"):
        cohort.mark_treated(node, ids["Primary"], True, "ann")

    resolving.resolve(node, ids["Boost"], {"dose_scale_gy": 15.2}, "ann")
    assert cohort_row(extracting, tmp_path)[2] == pytest.approx(61.2 / 60 * whole_gy, rel=0.005)


def test_a_courses_report_and_features_outlive_its_ct(extracting, tmp_path):
    node, ids = extracting.node, settle(extracting, *scanned(CHEST), *PRIMARY, *BOOST)
    course = courses.add_up(node, list(ids.values()), "ann")
    before = cohort_row(extracting, tmp_path)
    assert retention.drop_old_images(node.store, days=-1) == 1
    clinical.set_factors(node, CHEST.patient.id, {"smoking": "never"}, "ann")
    assert cohort_row(extracting, tmp_path) == before
    assert (plan_status(node, course).reasons[0]["code"], get_report(node, course).revision) == ("ct_dropped", 1)
    with pytest.raises(InputError, match="lacks a later clinical factor"):
        compare_plans(node, list(ids.values()), "ann", "view")
    settle(extracting, *CHEST.ct)
    assert (plan_status(node, course).state, get_report(node, course).revision) == ("complete", 2)
