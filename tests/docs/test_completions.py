"""Options, their values, the job's hosts and the program, in bash, zsh and fish."""

import re

import pytest

import shells

CASES = {
    "mpirun --oversu": {"--oversubscribe"},
    "mpiexec -n 4 --tag-": {"--tag-output"},
    "mpirun --map-by n": {"node", "numa"},
    "mpirun -bind-to so": {"socket"},
    "instep --route ": {"auto", "srun", "native", "vendor", "direct"},
    "mpirun --route=na": {"native"},
    "mpirun --dry-run=j": {"json"},
    "mpirun --help pl": {"placement"},
    "mpirun -host ": {"n1", "n2", "n7"},
    "mpirun -hosts n1,n": {"n1", "n2", "n7"},
    "mpirun -hostfile mach": {"machines"},
    "mpirun -wdir ma": {"maps"},
    "mpirun -x SLURM_JOB_N": {"SLURM_JOB_NODELIST"},
    "mpirun -n 2 ocean-m": {"ocean-model"},
    "mpirun --mca btl self --route=srun ocean-m": {"ocean-model"},
    "mpirun -genv A=1 -genv B 2 -d 4 ocean-m": {"ocean-model"},
    "mpirun --map-by ppr:2:node ocean-m": {"ocean-model"},
    "mpirun ocean-model mach": {"machines"},
    "mpirun ocean-model --oversu": set(),
    "mpirun ocean-model -v : --oversu": {"--oversubscribe"},
}


@pytest.fixture(scope="module", params=["bash", "zsh", "fish"])
def shell(request, tmp_path_factory):
    directory = tmp_path_factory.mktemp("shell")
    (directory / "bin").mkdir()
    (directory / "bin/ocean-model").touch(0o755)
    (directory / "maps").mkdir()
    (directory / "machines").touch()
    # scontrol wants a configuration, although it expands a list without asking anybody.
    (directory / "bin/slurm.conf").write_text("ClusterName=none\nSlurmctldHost=localhost\n")
    started = shells.start(request.param, directory, SLURM_JOB_NODELIST="n[1-2,7]",
                           SLURM_CONF=f"{directory}/bin/slurm.conf")
    yield started
    started.close()


@pytest.mark.parametrize("line", CASES)
def test_offers(shell, line):
    # The shells differ in whether an offer repeats the start of the word, or ends it.
    assert {re.split("[=,]", word.rstrip("/,"))[-1] for word in shell.offers(line)} == CASES[line]
