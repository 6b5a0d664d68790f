"""Boots Slurm clusters, runs scripts on them, and reads what the ranks report."""

from .cluster import CACHE, SOURCE, CannotRun, Cluster, Shape, wait_until
from .lab import LOGIN, NO_SLURM, Lab, Workshop, salloc, sbatch
from .libraries import LIBRARIES, MPICH, OPEN_MPI, SLURM_HAS_PMIX
from .result import Result

__all__ = [
    "CACHE", "SOURCE", "CannotRun", "Cluster", "Shape", "wait_until",
    "LOGIN", "NO_SLURM", "Lab", "Workshop", "salloc", "sbatch",
    "LIBRARIES", "MPICH", "OPEN_MPI", "SLURM_HAS_PMIX",
    "Result",
]
