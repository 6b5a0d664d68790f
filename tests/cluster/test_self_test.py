"""instep --self-test passes on a sound cluster, and the right row fails on a broken one."""

import re
from xml.etree import ElementTree

import pytest

from rig import LIBRARIES, LOGIN, MPICH, NO_SLURM, OPEN_MPI, salloc
from rig.routes import table
from rig.self_test import rows_of, self_test

JOB = salloc("-N2 -n2")


def test_it_submits_its_own_job_and_writes_junit(boot):
    lab = boot(gpus=2, ordinary_user=True)
    result = self_test(lab, MPICH, LOGIN, "--junit 'the results.xml' -N2 -n2 --gpus-per-node=2")
    rows = rows_of(result.ok())
    # Slurm 26.05 lets a job's owner suspend it.
    may_suspend = "denied" not in lab.run("scontrol resume $SLURM_JOB_ID 2>&1", JOB).out
    assert rows.pop("suspend") == ("ok: 2 of 2 ranks stopped" if may_suspend
                                   else "skipped: only an operator may suspend")
    assert all(mark.startswith("ok: ") for mark in rows.values()) and len(rows) == 14, result
    assert rows["world"] == "ok: 2 ranks in a world of 2" and "[6/6] spawn" in result.lines
    suite = ElementTree.parse(lab / "the results.xml").getroot()
    assert (len(suite), suite.get("failures"), suite.get("skipped")) == (
        15, "0", "0" if may_suspend else "1")
    assert not list(lab.directory.glob("instep-self-test.*"))


@pytest.mark.long
@pytest.mark.parametrize("library", LIBRARIES.values(), ids=str)
def test_it_passes_with_every_library(lab, library):
    assert rows_of(self_test(lab, library, LOGIN).ok())["world"] == "ok: 4 ranks in a world of 4"


@pytest.mark.long
@table("where", {"its own job": LOGIN, "salloc": JOB})
def test_an_operator_gets_the_suspension_checked(boot, where):
    result = self_test(boot(ordinary_user=False), MPICH, where)
    assert re.fullmatch(r"ok: (\d) of \1 ranks stopped", rows_of(result.ok())["suspend"]), result


@pytest.mark.long
def test_a_step_that_was_left_behind_does_not_fail_the_other_launcher(lab):
    hold = "srun sh -c 'touch held; exec sleep 600' >/dev/null 2>&1 &"
    result = self_test(lab, OPEN_MPI, JOB,
                       before=f"{hold} until test -e held; do sleep 0.05; done;")
    assert re.search(r"^world +ok: .*  ok: 2 ranks", result.ok(quiet=False).out, re.M), result


def broken(lab, where, settings, **env):
    """The rows in which instep does worse with that site's file."""
    config = str(lab.write("site.conf", settings))
    result = self_test(lab, MPICH, where, "--junit=results.xml", INSTEP_SITE_CONFIG=config, **env)
    suite = ElementTree.parse(lab / "results.xml").getroot()
    worse = [case.get("name") for case in suite if case.find("failure") is not None]
    assert result.status == 1 and result.out.count("<-- worse") == len(worse), result
    return worse


def test_a_world_that_does_not_form(lab):
    assert "world" in broken(lab, JOB, "route = srun\nsrun_arg = --mpi=none")


@pytest.mark.long
@table("job, settings, rows", {
    "binding": ("-N1 -n2", "bind_to = user:0", ["binding"]),
    "GPUs": ("-N2 -n2 --gpus-per-node=2", "env_set = CUDA_VISIBLE_DEVICES=0", ["GPUs"]),
    "input": ("-N2 -n2", "srun_arg = --input=none", ["input"]),
})
def test_only_the_broken_row_fails(boot, job, settings, rows):
    assert broken(boot(gpus=2), salloc(job), settings) == rows


def test_what_it_cannot_do_is_refused_before_it_starts(lab):
    lab.run("MPICC=absent instep --self-test", NO_SLURM).refused("absent", "MPICC")
    lab.run("instep --self-test -N2", JOB).refused("-N2", "sbatch")
    lab.run("instep --self-test --junit", JOB).refused("--junit")
    assert "sbatch failed" in self_test(lab, MPICH, LOGIN, "-p absent").fails(125, "partition").err
