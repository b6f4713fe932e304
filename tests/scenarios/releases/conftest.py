import pytest
from scenarios.releases.wheels import MINORS, write_wheel


@pytest.fixture(scope="session")
def wheels(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheels")
    for minor in MINORS:
        write_wheel(folder, minor)
    return folder


@pytest.fixture(scope="session")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")
