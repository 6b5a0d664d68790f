"""Prints the sum of the first ten squares, worked out by spawned processes."""

from mpi4py.futures import MPIPoolExecutor

if __name__ == "__main__":
    with MPIPoolExecutor() as pool:
        print(sum(pool.map(pow, range(1, 11), [2] * 10)))
