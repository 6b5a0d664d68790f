"""On two real sockets, Open MPI knows which ranks share what, as under its own launcher."""

from rig import LIBRARIES, OPEN_MPI, salloc
from rig.routes import for_libraries

PARTS = ("node", "socket", "numa", "l3", "l2", "core", "thread")


@for_libraries([OPEN_MPI, LIBRARIES["ompi5"]])
def test_ranks_know_which_share_a_socket(lab, library):
    lab.app(library, "told")

    def sharers(launcher):
        result = lab.run(f"{launcher} -n 3 --map-by core --bind-to core ./app",
                         salloc("-N1 -n3 --exclusive")).ok(quiet=False)
        return {part: "".join(result.column(f"share.{part}")) for part in PARTS}

    theirs = sharers(library.launcher)
    assert theirs["socket"] == "221"
    assert sharers("mpirun") == theirs
