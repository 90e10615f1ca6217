"""Every route that the application has, with no sign-in and with each role."""

import re

import pytest
from fastapi.routing import iter_route_contexts
from sqlalchemy import delete

from sequela.engine.phantoms import BlockChest, Patient
from sequela.store import audit
from sequela.store.tables.access import AuditRow
from sequela.workflow import cohort, interventions, users
from sequela.workflow.keys import ROLES
from sequela.workflow.plans import is_cancelled
from sequela.workflow.queue import plan_status
from tests.web.site import PAGE, chest, open_site

PATIENT_ID, NAME = "MRN-4711", "Quillfeather"

NEEDS = {
    "nobody": """
        GET /health, GET /ready, GET /metrics, GET /api/openapi.json, GET /sign-in, POST /sign-in,
        GET /welcome/{secret}, POST /welcome/{secret}, GET /demo/{secret}
    """,
    "viewer": """
        GET /, GET /queue, GET /plans/{plan_id}, GET /plans/{plan_id}/progress,
        GET /plans/{plan_id}/revisions/{number}/picture, GET /plans/{plan_id}/revisions/{number}/slices,
        GET /plans/{plan_id}/revisions/{number}/slices/{index},
        GET /cohort, GET /models, GET /models/{model_id}, GET /models/{model_id}/files/{name}, GET /aliases,
        GET /account, POST /account/password, POST /account/tokens, POST /account/tokens/{token_id}/revoke,
        POST /sign-out,
        GET /api/plans, GET /api/plans/{plan_id}, GET /api/plans/{plan_id}/status, GET /api/plans/{plan_id}/revisions,
        GET /api/plans/{plan_id}/report.pdf, GET /api/plans/{plan_id}/sr.dcm, GET /api/plans/{plan_id}/pdf.dcm,
        GET /api/plans/{plan_id}/features.{format}, GET /plans/{plan_id}/comparison,
        GET /api/plans/{plan_id}/comparison, GET /api/plans/{plan_id}/comparison.pdf,
        GET /api/plans/{plan_id}/comparison.dcm
    """,
    "physicist": """
        GET /upload, POST /plans/{plan_id}/choices, POST /plans/{plan_id}/factors, POST /plans/{plan_id}/outcomes,
        POST /plans/{plan_id}/outcomes/clear, POST /aliases/forget,
        POST /cohort/extract, POST /cohort/outcomes, POST /cohort/factors,
        POST /api/uploads, POST /api/plans/{plan_id}/choices, POST /api/plans/{plan_id}/factors,
        POST /api/plans/{plan_id}/confirm, POST /api/plans/{plan_id}/retry, POST /api/plans/{plan_id}/cancel,
        POST /api/plans/{plan_id}/resend, POST /api/plans/{plan_id}/outcome, POST /api/plans/{plan_id}/treated,
        GET /api/cohort.{format},
        POST /plans/{plan_id}/sum, POST /api/plans/{plan_id}/sum, POST /api/plans/{plan_id}/undo-sum
    """,
    "administrator": """
        GET /users, POST /users, POST /users/{name}/reset, POST /users/{name}/role, POST /users/{name}/remove,
        GET /audit, POST /models/{model_id}/promote, POST /models/{model_id}/retire
    """,
}
ROLE_OF = {tuple(route.split()): role for role, routes in NEEDS.items() for route in routes.split(",")}
RANK = {role: rank for rank, role in enumerate(("nobody", *ROLES))}
VALUES = {
    "plan_id": 1,
    "number": 1,
    "index": 3,
    "format": "csv",
    "model_id": "lung-quantec-2010",
    "name": "someone",
    "token_id": 999,
    "secret": "sq_made-up",
}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with open_site(tmp_path_factory.mktemp("site"), features={"sets": ["dvh"]}) as site:
        site.push(chest(PATIENT_ID, f"{NAME}^Ada"))
        cohort.mark_treated(site.node, 1, True, "test")
        site.push(BlockChest("alternative", Patient(PATIENT_ID, f"{NAME}^Ada")).datasets)
        site.bench.work("extract")
        users.add_user(site.node, "owner", "administrator", "test")
        yield site


def routes(site):
    """Reads come first, while the plan is as it arrived, and signing out comes last."""
    found = [
        (method, route.path)
        for route in iter_route_contexts(site.app.routes)
        for method in route.methods or ()
        if method != "HEAD"
    ]
    return sorted(found, key=lambda route: (route[0], route[1] == "/sign-out"))


def call(client, method, path, **options):
    return client.request(method, path.format(**VALUES) + "?with=2" * ("/comparison" in path), **options)


def test_every_route_has_a_stated_role_and_only_static_files_are_mounted(site):
    assert set(routes(site)) == set(ROLE_OF)
    mounted = {route.path for route in iter_route_contexts(site.app.routes) if not route.methods}
    assert mounted == {"/static", "/static/fonts"}


@pytest.mark.parametrize(
    "credentials", [{}, {"authorization": "Bearer sq_wrong"}, {"cookie": "sequela_{port}=sq_wrong"}]
)
def test_nothing_about_a_patient_is_served_without_signing_in(site, credentials):
    headers = {name: value.format(port=site.node.settings.web.port) for name, value in credentials.items()}
    for route in routes(site):
        answer, page = call(site.anyone(), *route, headers=headers), call(site.anyone(), *route, headers=headers | PAGE)
        assert not re.search(f"{PATIENT_ID}|{NAME}", answer.text + page.text), route
        assert "set-cookie" not in answer.headers, route
        if ROLE_OF[route] == "nobody":
            assert answer.status_code != 401, route
        else:
            assert answer.status_code == 401, route
            assert (page.status_code, page.headers["location"][:9]) == (303, "/sign-in?"), route


def test_whatever_shows_a_patient_enters_the_audit_trail_and_no_cache(site):
    client, showing = site.signed_in("physicist", "reader"), 0
    for method, path in routes(site):
        if method == "GET":
            with site.node.store.writing() as session:
                session.execute(delete(AuditRow))
            answer = call(client, method, path)
            is_plans_own = "{plan_id}" in path and not path.endswith("/progress") and answer.is_success
            if is_plans_own or PATIENT_ID.encode() in answer.content:
                showing += 1
                entries = audit.entries(site.node.store, who="reader")
                assert entries, path
                assert not is_plans_own or entries[0].patient_id == PATIENT_ID, path
                assert not re.search(f"{PATIENT_ID}|{NAME}", entries[0].what), path
                assert answer.headers["cache-control"] == "no-store"
    assert showing >= 15


def test_no_change_is_taken_without_the_csrf_token_or_from_another_site(site):
    client = site.signed_in("administrator", "careful")
    others_token = site.signed_in("viewer", "other").headers["x-csrf-token"]
    for route in routes(site):
        if route[0] == "POST":
            for headers in {"sec-fetch-site": "cross-site"}, {"sec-fetch-site": "same-site"}, {"origin": "http://else"}:
                assert call(client, *route, headers=headers).status_code == 403, route
            if ROLE_OF[route] != "nobody":
                for token in "", others_token:
                    assert call(client, *route, headers={"x-csrf-token": token}).status_code == 403, route


@pytest.mark.parametrize("role", ROLES)
def test_each_role_reaches_its_routes_and_no_others(site, role):
    browser, script = site.signed_in(role), site.with_token("owner", role)
    for route in routes(site):
        by_token, by_browser = call(script, *route).status_code, call(browser, *route).status_code
        if RANK[role] < RANK[ROLE_OF[route]]:
            assert by_browser == 403, route
        elif route[0] == "GET" and ROLE_OF[route] != "nobody" and "/files/" not in route[1]:
            assert by_browser == 200, route
        else:  # with no body, or naming something that does not exist
            assert by_browser in (200, 204, 400, 404) or (route[1], by_browser) in (
                ("/ready", 503),
                ("/sign-in", 429),
            ), route
        if route[1].startswith("/api/"):
            assert (by_token == 403, by_token == 401) == (by_browser == 403, False), route
        elif ROLE_OF[route] != "nobody":
            assert by_token == 401, route
    if is_cancelled(plan_status(site.node, 1).reasons):  # the walk itself did that
        interventions.retry(site.node, 1, "test")
    site.bench.work("assess", "extract")
