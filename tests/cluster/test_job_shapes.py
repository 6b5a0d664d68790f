"""In any job that Slurm accepts, mpirun starts srun's tasks, with the environment and the limits
that the library's launcher gives. ./run soak tries 500 jobs."""

import pytest

from rig.job_shapes import JobShape


@pytest.mark.parametrize("number", range(32))
def test_a_random_job(boot, request, number):
    job = JobShape(request.config.getoption("seed"), number)
    job.check(boot(**vars(job.cluster)))
