"""Finding, reading and resolving plans, through the console's forms and the API."""

import html
import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import date, timedelta

import pytest
from prometheus_client.parser import text_string_to_metric_families

from sequela.engine.phantoms import Patient, write
from sequela.engine.phantoms.block_chest import PRESCRIPTION_GY, answers
from sequela.engine.phantoms.forms import FORMS
from sequela.scp.stand_in import stand_in_pacs
from sequela.store import audit, processes, retention
from sequela.workflow import scans
from sequela.workflow.clinical import factors_of
from sequela.workflow.health import VITAL_PARTS
from tests.web.site import chest, open_site
from tests.workflow.bench import Pacs

UNKNOWN_LUNGS = {"Lung_R": "OAR 1", "Lung_L": "OAR 2"}


def found(client, **query):
    return [plan["patient_id"] for plan in client.get("/api/plans", params=query).json()]


def test_the_api_gives_the_objects_of_assess_json(site, tmp_path, sequela):
    exports = {"DONE": chest("DONE"), "HELD": chest("HELD", relative=True)}
    write([dataset for datasets in exports.values() for dataset in datasets], tmp_path / "files")
    offline = {
        each["patient"]["id"]: each
        for each in json.loads(sequela("assess", tmp_path / "files", "--json", status=3).stdout)
    }
    client = site.signed_in("viewer")
    served = {name: client.get(f"/api/plans/{site.push(datasets)}").json() for name, datasets in exports.items()}

    assert served["DONE"] == offline["DONE"]
    assert served["HELD"].keys() == offline["HELD"].keys()
    for key in "status", "reasons", "questions", "plan", "organs", "predictions":
        assert served["HELD"][key] == offline["HELD"][key]
    assert client.get("/api/plans/2/report.pdf").json() == {"detail": "Plan 2 has no current report: its state is held"}


def test_search_by_words_state_and_date(site_on_each_database):
    site = site_on_each_database
    site.push(chest("007", "Müller^Zoë", relative=True))
    site.push(chest("100%", "Иванова^Мария")[-1:])
    client, today = site.signed_in("viewer"), date.today()

    assert found(client) == ["100%", "007"]
    assert found(client, search="zoë, MÜLLER") == found(client, state="held") == found(client, offset=1) == ["007"]
    assert found(client, search="иванова") == found(client, search="%") == found(client, patient_id="100%") == ["100%"]
    assert len(found(client, since=today - timedelta(1), until=today)) == 2
    assert found(client, since=today + timedelta(1)) == found(client, until=today - timedelta(2)) == []
    rows = client.get("/queue", params={"show": "attention", "since": "", "until": ""}).text
    assert "Müller, Zoë" in rows
    assert "Иванова" not in rows

    for bad in "/api/plans?state=done", "/api/plans?since=0001-01-01", "/?page=0", f"/api/plans/1?revision={2**70}":
        assert client.get(bad).status_code == 400
    assert client.get(f"/plans/{2**70}").status_code == 404
    assert client.get("/api/plans?search=%00").status_code in (200, 400)


def test_a_refresh_is_answered_only_when_something_changed(site):
    client = site.signed_in("viewer")
    unchanged = {"x-refresh": client.get("/queue").headers["x-digest"]}
    assert client.get("/queue", headers=unchanged).status_code == 204
    site.push(chest("A")[1:])
    assert "CT slice" in client.get("/queue", headers=unchanged).text


def test_a_chosen_roi_is_kept_as_an_alias_for_the_next_patient(site):
    client, plan = site.signed_in("physicist"), site.push(chest("A", rois=UNKNOWN_LUNGS))
    assert 'name="roi:Lung_R" value="OAR 1"' in client.get(f"/plans/{plan}").text
    for refused in {}, {"roi:Lung_R": "OAR 9"}, {"roi:Lung_R": ["OAR 1", ""]}, {"fractions": "0"}, {"rois": "x"}:
        assert client.post(f"/plans/{plan}/choices", data=refused).status_code == 400
    client.post(f"/plans/{plan}/choices", data={"roi:Lung_R": "OAR 1", "roi:Lung_L": "OAR 2", "keep": "on"})
    assert client.get(f"/api/plans/{plan}").json()["organs"] == {}  # the old figures are not passed off as current

    for each in plan, site.push(chest("B", rois=UNKNOWN_LUNGS)):
        lungs = client.get(f"/api/plans/{each}").json()["organs"]["Lungs-GTV"]
        assert lungs["mean_gy"] == pytest.approx(answers()["Lungs-GTV"].mean_gy, rel=0.01)
    assert "Revision 1 is out of date" in client.get(f"/plans/{plan}?revision=1").text
    # The first report did not know these ROIs, so its slices do not draw them as lungs.
    outlines = [client.get(f"/plans/{plan}/revisions/{number}/slices/12").json()["outlines"] for number in (1, 2)]
    assert ["Lung_R" in each for each in outlines] == [False, True]

    assert client.post("/aliases/forget", data={"roi": "OAR 1"}).status_code == 204
    changes = [entry.what for entry in audit.entries(site.node.store, who="physicist", kind="change")]
    assert {"Forgot the alias 'OAR 1'", "Kept 'OAR 1' as an alias of Lung_R", "Decided: Lung_R is OAR 1"} <= set(
        changes
    )


def test_every_export_that_needs_a_person_gets_its_reason_and_a_control_for_each_question(site):
    client, asked = site.signed_in("physicist"), set()
    for number, form in enumerate(FORMS.values()):
        if form.expected.status == "held" or form.expected.needs_confirmation:
            phantom = replace(form.chest(), patient=Patient(f"P{number}", "Phantom^Form"))
            site.bench.receive(*form.build(phantom))
    site.bench.group(after_s=100)
    site.bench.work("assess")
    for plan in client.get("/api/plans?state=held&state=unconfirmed").json():
        page = html.unescape(client.get(f"/plans/{plan['id']}").text)
        assert all(reason["message"] in page for reason in plan["reasons"])
        assert ("Confirm and send" in page) == (plan["state"] == "unconfirmed")
        for question in plan["questions"]:
            asked.add(question["choice"])
            field = f"roi:{question['organ']}" if question["organ"] else question["choice"]
            assert f'name="{field}"' in page
    assert asked >= {"dose_scale_gy", "dose_confirmed", "dose_uids", "fractions", "structure_set_uid"}


def test_a_machine_gets_no_figure_that_a_person_has_yet_to_confirm(site):
    form = next(form for form in FORMS.values() if form.expected.needs_confirmation)
    site.bench.receive(*form.build(form.chest()))
    site.bench.process(after_s=100)
    client = site.signed_in("physicist")

    withheld = client.get("/api/plans/1").json()
    assert (withheld["status"], withheld["organs"], withheld["predictions"]) == ("held", {}, [])
    assert withheld["reasons"] and client.get("/api/plans/1?revision=1").json()["needs_confirmation"]
    assert [client.get(f"/api/plans/1/sr.dcm{query}").status_code for query in ("", "?revision=1")] == [404, 200]
    client.post("/api/plans/1/confirm")
    site.bench.process(after_s=100)
    assert client.get("/api/plans/1").json()["organs"] and client.get("/api/plans/1/sr.dcm").status_code == 200


def test_the_last_report_is_at_hand_while_a_plan_waits_for_its_dropped_ct(site):
    client, plan = site.signed_in("physicist"), site.push(chest("A"))
    assert retention.drop_old_images(site.node.store, days=-1) == 1
    assert client.post(f"/api/plans/{plan}/factors", json={"lung_comorbidity": True}).json()["state"] == "waiting"
    assert f'href="/plans/{plan}?revision=1">See the last report' in client.get(f"/plans/{plan}").text
    assert "is out of date" in client.get(f"/plans/{plan}?revision=1").text
    assert client.get(f"/api/plans/{plan}/report.pdf").content.startswith(b"%PDF")


def test_factors_are_stored_all_or_none_and_a_stale_form_undoes_nothing(site):
    client, plan = site.signed_in("physicist"), site.push(chest("A", relative=True))

    def stored():
        return {row.name: row.value for row in factors_of(site.node, "A")}

    assert client.post(f"/api/plans/{plan}/factors", json={"smoking": "never", "age": 300}).status_code == 400
    assert stored() == {}
    client.post(f"/api/plans/{plan}/factors", json={"smoking": "never", "age": 63})
    client.post(f"/plans/{plan}/factors", data={"smoking": "", "was:smoking": "", "age": "", "was:age": "63"})
    assert stored() == {"smoking": "never"}


def test_a_cancelled_plan_stays_so_until_it_is_retried(site_on_each_database):
    site = site_on_each_database
    client, datasets = site.signed_in("physicist"), chest("A", relative=True)
    plan = site.push(datasets)
    assert (
        client.post(f"/api/plans/{plan}/choices", json={"dose_scale_gy": PRESCRIPTION_GY}).json()["state"]
        == "assessing"
    )
    assert client.post(f"/api/plans/{plan}/cancel").json()["state"] == "ignored"
    site.push(datasets)
    assert client.get(f"/api/plans/{plan}").json()["reasons"][0]["code"] == "cancelled"
    assert client.get(f"/api/plans/{plan}/revisions").json() == []

    assert client.post(f"/api/plans/{plan}/retry").json()["state"] == "assessing"
    site.bench.work("assess")
    assert client.get(f"/api/plans/{plan}/report.pdf").content.startswith(b"%PDF")
    assert "nothing to cancel" in client.post(f"/api/plans/{plan}/cancel").json()["detail"]


def test_an_undelivered_report_shows_until_a_retry_gets_it_there(tmp_path):
    pacs = Pacs()
    with stand_in_pacs(pacs) as destination, open_site(tmp_path, destinations=[destination]) as site:
        client, plan = site.signed_in("physicist"), site.push(chest("A"))
        assert found(client, undelivered=True) == []
        pacs.statuses = [0xA700]
        site.bench.work("deliver")
        assert found(client, undelivered=True) == ["A"]
        assert "Retrying" in client.get("/").text
        assert "sequela_undelivered_plans 1.0" in client.get("/metrics").text

        assert client.post(f"/api/plans/{plan}/cancel").json()["deliveries"][0]["state"] == "cancelled"
        site.bench.work("deliver")
        assert pacs.stored == []
        assert client.post(f"/api/plans/{plan}/retry").json()["revision"] == 1
        site.bench.work("deliver")
        client.post(f"/api/plans/{plan}/resend")
        site.bench.work("deliver")
        assert found(client, undelivered=True) == []
        assert (len(pacs.stored), len({each.SOPInstanceUID for each in pacs.stored})) == (4, 2)


def test_readiness_and_metrics_follow_the_node(site):
    client = site.anyone()
    site.push(chest("A", relative=True))
    site.bench.receive(*chest("B"))
    site.bench.group()
    for part in "receiver", "scheduler", "deliveries":
        processes.hold(site.node.store, part, 600)

    answer = client.get("/ready")
    assert (answer.status_code, answer.json()["faults"]) == (503, {"reports": VITAL_PARTS["reports"]})
    families = text_string_to_metric_families(client.get("/metrics").text)
    values = {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}
    assert values["sequela_plans", "held"] == values["sequela_jobs", "reports", "queued"] == 1
    assert values["sequela_ready",] == values["sequela_processes", "reports"] == values["sequela_plans", "failed"] == 0
    assert values["sequela_oldest_job_age_seconds", "reports"] > 0

    processes.hold(site.node.store, "reports", 600)
    assert [client.get(path).status_code for path in ("/ready", "/health")] == [200, 200]


def test_the_openapi_description_asks_for_a_token_on_every_api_route(site):
    paths = site.anyone().get("/api/openapi.json").json()["paths"]
    operations = [operation for path in paths if path.startswith("/api/") for operation in paths[path].values()]
    assert len({operation["operationId"] for operation in operations}) == len(operations) > 10
    assert all(operation["security"] == [{"token": []}] and operation["description"] for operation in operations)


def test_slices_in_memory_are_served_while_another_scan_loads(site, monkeypatch):
    first, second, load_case = site.push(chest("A")), site.push(chest("B")), scans.load_case
    kept = site.app.state.scans.of(first, 1)
    with ThreadPoolExecutor(1) as colleague:

        def load_while_a_colleague_scrolls(*given):
            assert colleague.submit(site.app.state.scans.of, first, 1).result(timeout=120) is kept
            return load_case(*given)

        monkeypatch.setattr(scans, "load_case", load_while_a_colleague_scrolls)
        assert site.app.state.scans.of(second, 1).assessment.patient.id == "B"
