"""Signing in, invitations, sessions and tokens."""

import json
import re

import pytest
from sqlalchemy import update

from sequela.engine.errors import InputError
from sequela.store import audit
from sequela.store.tables.access import KeyRow
from sequela.workflow import keys, users
from tests.end_to_end.serving import write_settings
from tests.web.site import PASSWORD, open_site, path_of, with_csrf_token

CHOSEN = {"password": PASSWORD, "again": PASSWORD}


def sign_in(client, name, password=PASSWORD, query=""):
    return client.post(f"/sign-in{query}", data={"name": name, "password": password})


def age_keys(site, seconds):
    earlier = {column: column - seconds for column in (KeyRow.created_at, KeyRow.used_at, KeyRow.expires_at)}
    with site.node.store.writing() as session:
        session.execute(update(KeyRow).values(earlier))


def test_the_first_link_makes_one_administrator_and_then_every_such_link_is_dead(site_on_each_database):
    site = site_on_each_database
    earlier, link = path_of(users.first_link(site.node)), path_of(users.first_link(site.node))
    client = site.anyone()
    for refused in {"password": "short", "again": "short"}, {"again": "different"}, {"name": "two words"}:
        assert client.post(link, data={"name": "Ada", **CHOSEN} | refused).status_code == 400
    assert client.post(link, data={"name": "Ada", **CHOSEN}).status_code == 303
    assert client.get("/users").status_code == 200
    for dead in link, earlier:
        assert site.anyone().post(dead, data={"name": "eve", **CHOSEN}).status_code == 404
    assert users.first_link(site.node) is None
    assert [(user.name, user.role) for user in users.list_users(site.node)] == [("ada", "administrator")]
    assert sign_in(site.anyone(), " ADA ").status_code == 303


def test_no_secret_is_stored_as_it_is(site):
    link = users.add_user(site.node, "invited", "viewer", "test")
    browser = site.signed_in("viewer")
    token = keys.new_token(site.node, "viewer", "script", "viewer", 1, "test")
    sign_in(site.anyone(), "a password in the name field")
    stored = b"".join(file.read_bytes() for file in site.node.store.root.glob("sequela.db*"))
    assert b"$argon2id$" in stored
    for secret in PASSWORD, token, link.rpartition("/")[2], *browser.cookies.values(), "a password in the name field":
        assert secret.encode() not in stored


def test_a_key_of_one_kind_opens_no_other_door(site):
    invitation = users.add_user(site.node, "invited", "administrator", "test").rpartition("/")[2]
    (session,) = site.signed_in("viewer").cookies.values()
    for secret in invitation, session:
        assert site.anyone().get("/api/plans", headers={"authorization": f"Bearer {secret}"}).status_code == 401
        assert site.anyone().get(f"/demo/{secret}").status_code == 404
    assert site.anyone().get(f"/welcome/{session}").status_code == 404


def test_five_wrong_passwords_stop_even_the_right_one_but_not_a_colleague(site):
    site.signed_in("viewer", "ada"), site.signed_in("viewer", "bob")
    unknown = sign_in(site.anyone(), "nobody")
    wrong = [sign_in(site.anyone(), name, "not the password") for name in ("ada", "ADA", "Ada", "ada ", "ada")]
    assert all(each.status_code == 400 and "name or the password is wrong" in each.text for each in (unknown, *wrong))
    stopped = sign_in(site.anyone(), "ada")
    assert (stopped.status_code, "Try again in" in stopped.text) == (429, True)
    assert sign_in(site.anyone(), "bob").status_code == 303
    assert sum("Wrong password" in entry.what for entry in audit.entries(site.node.store, who="ada")) == 5


def test_one_address_cannot_try_name_after_name(site):
    client = site.anyone()
    assert [sign_in(client, f"user{number}").status_code for number in range(31)] == [400] * 30 + [429]


@pytest.mark.parametrize(
    ("wanted", "reached"),
    [("/plans/7", "/plans/7"), ("//example.org", "/"), ("https://example.org", "/"), ("/\\example.org", "/")],
)
def test_signing_in_leads_only_to_our_own_pages(site, wanted, reached):
    site.signed_in("viewer")
    assert sign_in(site.anyone(), "viewer", query=f"?next={wanted}").headers["location"] == reached


@pytest.mark.parametrize(("web", "is_secure"), [({}, False), ({"url": "https://sequela.example"}, True)])
def test_the_cookie_is_closed_to_scripts_and_other_sites(tmp_path, web, is_secure):
    with open_site(tmp_path, web=web) as site:
        link = path_of(users.first_link(site.node))
        cookie = site.anyone().post(link, data={"name": "ada", **CHOSEN}).headers["set-cookie"]
    assert ("HttpOnly" in cookie, "SameSite=lax" in cookie, "Secure" in cookie) == (True, True, is_secure)


def test_a_session_ends_when_idle_although_its_page_refreshes(site):
    watching, working = site.signed_in("viewer", "watching"), site.signed_in("viewer", "working")
    age_keys(site, 40 * 60)
    assert watching.get("/queue", headers={"x-refresh": "none"}).status_code == 200
    assert working.get("/queue").status_code == 200
    age_keys(site, 40 * 60)
    assert (watching.get("/queue").status_code, working.get("/queue").status_code) == (401, 200)


def test_signing_out_ends_the_session_on_the_node(site):
    client, thief = site.signed_in("viewer"), site.anyone()
    thief.cookies.update(client.cookies)
    assert thief.get("/").status_code == 200
    client.post("/sign-out")
    assert thief.get("/").status_code == 401


def test_a_new_password_needs_the_old_one_and_ends_other_sessions(site):
    here, elsewhere = site.signed_in("viewer"), site.anyone()
    sign_in(elsewhere, "viewer")
    new = {"password": "a much better phrase", "again": "a much better phrase"}
    assert here.post("/account/password", data={"old": "a guess", **new}).status_code == 400
    assert here.post("/account/password", data={"old": PASSWORD, **new}).status_code == 204
    assert (here.get("/").status_code, elsewhere.get("/").status_code) == (200, 401)
    assert [sign_in(site.anyone(), "viewer", each).status_code for each in (PASSWORD, new["password"])] == [400, 303]


def test_an_administrator_resets_demotes_and_removes(site_on_each_database):
    site = site_on_each_database
    administrator, ada = site.signed_in("administrator"), site.signed_in("physicist", "ada")
    script = site.with_token("ada", "physicist")
    administrator.post("/users/ada/role", data={"role": "viewer"})
    assert [each.post("/api/plans/1/retry").status_code for each in (ada, script)] == [403, 403]

    link = re.search(r'value="(http[^"]+)"', administrator.post("/users/ada/reset").text)[1]
    assert (ada.get("/").status_code, sign_in(ada, "ada").status_code) == (401, 400)
    assert [ada.post(path_of(link), data=CHOSEN).status_code for _ in range(2)] == [303, 404]

    administrator.post("/users/ada/remove")
    assert [each.get("/api/plans").status_code for each in (ada, script)] == [401, 401]
    for path in "/users/administrator/remove", "/users/administrator/role":
        assert "only administrator" in administrator.post(path, data={"role": "viewer"}).json()["detail"]


def test_tokens_expire_are_revoked_by_their_owner_and_never_exceed_their_user(site):
    ada, bob = site.signed_in("viewer", "ada"), site.signed_in("viewer", "bob")
    with pytest.raises(InputError, match="cannot do more than its user"):
        site.with_token("ada", "physicist")
    revoked, expired = site.with_token("ada", "viewer"), site.with_token("ada", "viewer")
    path = f"/account/tokens/{keys.tokens(site.node)[0].id}/revoke"
    assert (bob.post(path).status_code, revoked.get("/api/plans").status_code) == (404, 200)
    assert (ada.post(path).status_code, revoked.get("/api/plans").status_code) == (204, 401)
    assert expired.get("/api/plans").status_code == 200
    age_keys(site, keys.DAY_S)
    assert expired.get("/api/plans").status_code == 401


def test_the_demo_link_signs_in_more_than_once_and_its_user_has_no_password(site):
    link = path_of(users.demo_link(site.node))
    for _ in range(2):
        client = site.anyone()
        client.get(link)
        assert with_csrf_token(client).get("/users").status_code == 200
    assert sign_in(site.anyone(), "demo", "").status_code == 400


def test_the_users_command(site, tmp_path, sequela):
    def run(*arguments, **options):
        return sequela("users", *arguments, "--config", config, **options)

    config = write_settings(tmp_path, data_dir=str(site.node.store.root))
    link = run("add", "ada", "--role", "physicist", "--by", "operator").stdout.strip()
    assert site.anyone().post(path_of(link), data=CHOSEN).status_code == 303
    assert re.search(r"ada +physicist +set", run("list").stdout)
    assert "There is no role 'boss'" in run("role", "ada", "boss", status=2).stderr
    first = json.loads(run("audit", "--json").stdout)[-1]
    assert (first["who"], first["what"]) == ("operator", "Added the user ada, as physicist")
