"""Tests on a real Slurm with real MPI libraries. They need root. To run some by hand:

    INSTEP_BUILD=build /usr/bin/python3 -m pytest tests/cluster/test_faults.py -k abort

INSTEP_PREFIX names an installed instep to test in place of a build.
Each switch below can also be given as a variable, such as INSTEP_TEST_ALL=1.
"""

import os

import pytest

pytest.register_assert_rewrite("rig")
from rig import CannotRun, Shape, Workshop  # noqa: E402
from rig.pairings import Pairing, covering  # noqa: E402

SWITCHES = {
    "user": "run jobs as an ordinary user",
    "all": "run the long tests, and each row of the table on every route and library",
    "no-skips": "fail the tests that this machine cannot run, instead of skipping them",
}


def pytest_addoption(parser):
    for name, text in SWITCHES.items():
        variable = "INSTEP_TEST_" + name.upper().replace("-", "_")
        parser.addoption(f"--{name}", action="store_true", default=variable in os.environ,
                         help=text)
    parser.addoption("--sample", default=os.environ.get("INSTEP_TEST_SAMPLE", "1"),
                     help="the seed of the subset of routes and libraries, and of the scripts")
    parser.addoption("--seed", default="1", help="the seed of the random job shapes")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """Leaves each file the covering subset of its rows' pairings."""
    files = {}
    for item in items:
        if mark := item.get_closest_marker("pairing"):
            pairing = "-".join(mark.args[:2])
            files.setdefault(item.path.name, {}).setdefault(
                item.name.replace(pairing, ""), {})[mark.args] = item
            case = item.callspec.id.replace(pairing, "").strip("-")
            if f"{pairing}-{case}".strip("-") in mark.kwargs["sanitized"]:
                item.add_marker(pytest.mark.sanitized)
    if config.getoption("all"):
        return
    dropped = {item for item in items if item.get_closest_marker("long")}
    for file, rows in files.items():
        shapes = [({key[0] for key in row}, {key[1] for key in row}, next(iter(row))[2])
                  for row in rows.values()]
        for row, chosen in zip(rows.values(), covering(shapes, config.getoption("sample") + file)):
            dropped |= {item for key, item in row.items() if key[:2] not in chosen}
    config.hook.pytest_deselected(items=list(dropped))
    items[:] = [item for item in items if item not in dropped]


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item, call):
    report = (yield).get_result()
    if call.excinfo and call.excinfo.errisinstance(CannotRun):
        report.outcome = "skipped"
        report.longrepr = (str(item.path), item.location[1] + 1, str(call.excinfo.value))
    if report.skipped and item.config.getoption("no_skips"):
        report.outcome = "failed"
        report.longrepr = f"cannot run: {report.longrepr[2]}"
    if report.failed:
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


@pytest.fixture
def on(boot, request):
    """The route and the library that a row of the table runs on."""
    return Pairing(boot, *request.param)
