"""Fills the universe with copies of itself, and prints its size and the sum of their ranks."""

import sys

from mpi4py import MPI

parent = MPI.Comm.Get_parent()
if parent == MPI.COMM_NULL:
    universe = MPI.COMM_WORLD.Get_attr(MPI.UNIVERSE_SIZE)
    children = MPI.COMM_SELF.Spawn(sys.executable, [__file__], maxprocs=universe - 1)
    print(universe, sum(children.gather(None, root=MPI.ROOT)))
    children.Disconnect()
else:
    parent.gather(MPI.COMM_WORLD.rank, root=0)
    parent.Disconnect()
