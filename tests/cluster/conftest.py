"""Tests on a real Slurm with real MPI libraries. They need root. To run some by hand:

    INSTEP_BUILD=build /usr/bin/python3 -m pytest tests/cluster/test_faults.py -k abort

INSTEP_PREFIX names an installed instep to test in place of a build.
With --user, or INSTEP_TEST_USER=1, jobs run as an ordinary user.
"""

import os

import pytest

pytest.register_assert_rewrite("rig")
from rig import Shape, Workshop  # noqa: E402


def pytest_addoption(parser):
    parser.addoption("--user", action="store_true", default="INSTEP_TEST_USER" in os.environ,
                     help="run jobs as an ordinary user")


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    if (yield).get_result().failed:
        item.failed = True


@pytest.fixture(scope="session")
def workshop():
    with Workshop() as shared:
        yield shared


@pytest.fixture
def boot(workshop, request):
    """boot(nodes=2, proctrack="pgid", ...) gives a fresh directory on a cluster of that Shape."""
    labs = []

    def open_lab(ordinary_user=request.config.getoption("user"), **shape):
        labs.append(workshop.lab(Shape(**shape), ordinary_user))
        return labs[-1]

    yield open_lab
    for each in labs:
        each.reusable &= not hasattr(request.node, "failed")
        each.close()


@pytest.fixture
def lab(boot):
    """A fresh directory on the usual cluster: three nodes that claim eight CPUs each."""
    return boot()
