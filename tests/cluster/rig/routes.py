"""Jobs and parameters that many tests share. The table of every route is in pairings.py."""

import pytest

from .lab import NO_SLURM, salloc
from .libraries import LIBRARIES, MPICH, OPEN_MPI, SLURM_HAS_PMIX, require_slurms_pmix

BOTH = [OPEN_MPI, MPICH]


def srun_serves(library):
    return SLURM_HAS_PMIX or library.family != "openmpi"


def require_srun_to_serve(library):
    if not srun_serves(library):
        require_slurms_pmix()


ON_SRUN = [library for library in BOTH if srun_serves(library)]
# Debian's MPICH is built on UCX, where it cannot spawn under any launcher.
SPAWNING = [LIBRARIES[name] for name in ("openmpi", "ompi5", "mpich5")]

# For ranks that are shells.
RANK = "${OMPI_COMM_WORLD_RANK:-$PMI_RANK}"
HOLD = "until [ -e release ]; do sleep 0.05; done"

TWO_BY_TWO = salloc("-N2 --ntasks-per-node=2")

# Each has room for two ranks.
SRUN = salloc("-N2 -n2", INSTEP_ROUTE="srun")
NATIVE_IN_JOB = salloc("-N1 -n2", INSTEP_ROUTE="native")
ROUTES = {"srun": SRUN, "native": NO_SLURM, "native-in-job": NATIVE_IN_JOB}


def last_host(where):
    """Where the second of two ranks runs."""
    return "n2" if where is SRUN else "n1" if where is NATIVE_IN_JOB else "login"


def for_libraries(libraries=BOTH):
    return pytest.mark.parametrize("library", list(libraries), ids=str)


def for_routes(routes=("srun", "native"), libraries=BOTH):
    """Runs a test with each `where` and `library` that this Slurm can pair."""
    return pytest.mark.parametrize("where, library", [
        pytest.param(ROUTES[route], library, id=f"{route}-{library}")
        for route in routes for library in libraries if route != "srun" or srun_serves(library)])


def table(names, rows):
    """Runs a test for each row of {id: values}."""
    return pytest.mark.parametrize(names, list(rows.values()), ids=list(rows))
