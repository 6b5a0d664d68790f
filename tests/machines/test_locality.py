"""On two real sockets, Open MPI knows which ranks share what, as under its own launcher."""

from rig import LIBRARIES, OPEN_MPI, salloc
from rig.routes import table

PARTS = ("node", "socket", "numa", "l3", "l2", "core", "thread")


@table("library, routes", {"openmpi": (OPEN_MPI, "srun native vendor"),
                           "ompi5": (LIBRARIES["ompi5"], "srun")})
def test_ranks_know_which_share_a_socket(lab, library, routes):
    lab.app(library, "told")

    def sharers(launcher):
        result = lab.run(f"{launcher} -n 3 --map-by core --bind-to core ./app",
                         salloc("-N1 -n3 --exclusive")).ok(quiet=False)
        return {part: "".join(result.column(f"share.{part}")) for part in PARTS}

    theirs = sharers(library.launcher)
    assert theirs["socket"] == "221"
    for route in routes.split():
        assert sharers(f"mpirun --route={route}") == theirs, route
