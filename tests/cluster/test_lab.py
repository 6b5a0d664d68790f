"""The lab itself, under bare srun: a failure here is not instep's."""

import signal

import pytest

from rig import LIBRARIES, MPICH, NO_SLURM, salloc, sbatch
from rig.routes import for_libraries


@for_libraries(dict.fromkeys([MPICH, LIBRARIES["mpich"]]))
def test_the_probe_reports_one_world(lab, library):
    lab.app(library)
    lab.run("srun --mpi=pmi2 ./app", salloc("-N2 -n4 --ntasks-per-node=2")).on("n1 n1 n2 n2")


def test_singletons_do_not_pass_for_a_world(lab):
    lab.app(MPICH)
    result = lab.run("srun --mpi=none ./app", salloc("-N2 -n2")).ok()
    with pytest.raises(AssertionError):
        result.world(2)


def test_leftovers_are_seen(lab):
    lab.run("srun touch /dev/shm/leftover", salloc("-w n2")).ok()
    with pytest.raises(AssertionError, match="n2:/dev/shm/leftover"):
        lab.assert_nothing_left(patience=1)
    lab.run("setsid sleep 600 &").ok()
    [stray] = lab.cluster.guests()
    lab.cluster.signal(stray.pid, signal.SIGKILL)
    lab.assert_nothing_running()


def test_a_machine_without_slurm_has_no_srun(lab):
    assert lab.run("srun --version", NO_SLURM).status == 127


def test_an_ordinary_user_submits_a_batch_script(boot):
    result = boot(ordinary_user=True).run("id -un; hostname", sbatch("-w n2"))
    assert result.ok().lines == ["lab", "n2"]


def test_host_names_can_differ_from_node_names(boot):
    result = boot(host_prefix="cn").run("srun sh -c 'echo $SLURMD_NODENAME $(hostname)'",
                                        salloc("-w n2"))
    assert result.ok().lines == ["n2 cn2"]


def test_other_users_processes_can_be_hidden(boot):
    script = "srun ps -e -o user= | sort -u"
    assert boot(ordinary_user=True, hidepid=2).run(script, salloc("-n1")).ok().lines == ["lab"]
    assert boot(ordinary_user=True).run(script, salloc("-n1")).ok().lines == ["lab", "root"]
