"""Tests on two emulated machines, which boot once for all of them. See ./run machines.

pytest runs on the host, and a test has the `lab` of the cluster tests, as an ordinary user. Scripts
start on n1. Processes cannot be seen from outside: use lab.cluster.admin_on(NODE, ...).
"""

import pytest

pytest.register_assert_rewrite("rig")
from rig import Shape, Workshop  # noqa: E402
from rig.machines import Machines, MachinesLab  # noqa: E402


def pytest_addoption(parser):
    parser.addoption("--namespaces", action="store_true",
                     help="try a new test's script on tests/lab/cluster, which boots at once")


@pytest.fixture(scope="session")
def open_lab(request):
    with Workshop() as installed, Workshop() as shared:
        # The machines cache what is outside the shared directory, and so start programs sooner.
        shared.prefix = installed.prefix
        if request.config.getoption("namespaces"):
            yield lambda: shared.lab(Shape(nodes=2, threads=2, gpus=2), ordinary_user=True)
            return
        accounting = any(item.get_closest_marker("accounting") for item in request.session.items)
        with Machines(shared.directory, accounting) as machines:
            yield lambda: MachinesLab(shared, machines, ordinary_user=True)


@pytest.fixture
def lab(open_lab):
    """A fresh directory on n1 and n2. Each has two sockets of two cores with two threads."""
    opened = open_lab()
    yield opened
    opened.close()


@pytest.fixture
def alter(lab):
    """alter(NODE, COMMAND, UNDO) runs a shell's line as root now, and another after the test."""
    undoings = []

    def run(node, command, undo):
        undoings.append((node, undo))
        lab.cluster.admin_on(node, "sh", "-ec", command)

    yield run
    for node, undo in reversed(undoings):
        lab.cluster.admin_on(node, "sh", "-ec", undo)
