"""The one table of routes and libraries. A test that takes `on` is a row, and runs for every
pairing of the two. Without --all, it runs for a seeded subset that covers them: see `covering`."""

import itertools
import random
from dataclasses import dataclass

import pytest

from .lab import NO_SLURM, Where, salloc
from .libraries import LIBRARIES, Library
from .routes import require_srun_to_serve


@dataclass(frozen=True)
class Route:
    name: str
    job: str  # salloc's options, or none
    options: str  # mpirun's
    hosts: tuple  # of two ranks


ROUTES = {route.name: route for route in [
    Route("srun", "-N2 -n2", "--route=srun", ("n1", "n2")),
    Route("native", "", "", ("login", "login")),
    Route("native-in-job", "-N1 -n2", "--route=native", ("n1", "n1")),
    Route("native-nodes", "-N2 -n2", "", ("n1", "n2")),
    Route("remote", "", "-host n1:1,n2:1", ("n1", "n2")),
]}
IN_A_JOB = [name for name, route in ROUTES.items() if route.job]
ON_TWO_NODES = [name for name, route in ROUTES.items() if len(set(route.hosts)) == 2]


class Pairing:
    """A route and a library, in a test's directory on a cluster that has what they need."""

    def __init__(self, boot, route: Route, library: Library):
        library.require()
        if route.name == "srun":
            require_srun_to_serve(library)
        self._boot, self._lab = boot, None
        self.route, self.library = route, library
        self.hosts = route.hosts
        self.where: Where = salloc(route.job) if route.job else NO_SLURM

    def boot(self, **shape):
        """Chooses the cluster, if the usual one will not do."""
        if self.route.name == "remote":
            shape |= {"ssh": "yes", "ordinary_user": True}
        self._lab = self._boot(**shape)
        self._loaded = self._lab.launcher_directory(self.library)
        return self._lab

    @property
    def lab(self):
        return self._lab or self.boot()

    @property
    def cluster(self):
        return self.lab.cluster

    def mpirun(self, arguments, count=2):
        return f"mpirun {self.route.options} -n {count} {arguments}"

    def app(self, arguments="", options="", program="probe", count=2):
        """The command that launches one of the test programs."""
        self.lab.app(self.library, program)
        return self.mpirun(f"{options} ./app {arguments}", count)

    def shells(self, script, options="", count=2):
        return self.mpirun(f"{options} sh -c '{script}'", count)

    def start(self, script, **env):
        """Starts a script in which the library's module is loaded, and instep's after it."""
        ours, _, rest = self.lab.environment(self.where)["PATH"].partition(":")
        return self.lab.start(script, self.where, PATH=f"{ours}:{self._loaded}:{rest}", **env)

    def run(self, script, **env):
        return self.start(script, **env).wait()

    def holding(self, mode="hold", options="", program="report", **env):
        """A launch of two ranks that hold, and their reports."""
        launch = self.start(self.app(mode, options, program), **env)
        ranks = launch.holding(2)
        assert [(rank["size"], rank["host"]) for rank in ranks] == [
            (2, host) for host in self.hosts], launch.so_far()
        return launch, ranks


def row(routes=ROUTES, libraries=LIBRARIES, sample=None, sanitized=()):
    """Makes a test a row of the table.

    `sample` is the number of its routes that the subset has, if not all. `sanitized` names the
    cases, such as "srun-openmpi", that ./run sanitize runs.
    """
    def parameter(route, library):
        mark = pytest.mark.pairing(route, library, sample, sanitized=sanitized)
        return pytest.param((ROUTES[route], LIBRARIES[library]), id=f"{route}-{library}",
                            marks=mark)

    return pytest.mark.parametrize("on", [
        parameter(route, str(library)) for route in routes for library in libraries], indirect=True)


def covering(rows, seed):
    """Chooses pairings for each of [(routes, libraries, sample)].

    Routes, and each route's libraries, are dealt in turn from shuffled decks. So six rows that
    leave nothing out cover all thirty pairings between them.
    """
    shuffler = random.Random(seed)

    def deck(cards):
        return itertools.cycle(shuffler.sample(list(cards), len(cards)))

    def deal(cards, allowed):
        return next(card for card in cards if card in allowed)

    route_deck = deck(ROUTES)
    library_decks = {route: deck(LIBRARIES) for route in ROUTES}
    for routes, libraries, sample in rows:
        chosen = [deal(route_deck, routes) for _ in range(sample or len(routes))]
        yield {(route, deal(library_decks[route], libraries)) for route in chosen}
