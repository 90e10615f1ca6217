import pytest
from argon2 import PasswordHasher, profiles

from sequela.workflow import signing_in
from tests.end_to_end.services import database_url, postgresql  # noqa: F401
from tests.web.site import open_site


@pytest.fixture(scope="module", autouse=True)
def cheap_hashing():
    """In this process only. The tests that start a node use the real cost."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(signing_in, "_hasher", PasswordHasher.from_parameters(profiles.CHEAPEST))
        yield


@pytest.fixture
def site(tmp_path):
    with open_site(tmp_path) as site:
        yield site


@pytest.fixture
def site_on_each_database(tmp_path, database_url):  # noqa: F811
    with open_site(tmp_path, database_url=database_url) as site:
        yield site
