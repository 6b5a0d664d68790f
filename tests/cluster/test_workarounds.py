"""Each workaround's fault shows with it turned off, and is gone with it on."""

import signal

from rig import LIBRARIES, MPICH, NO_SLURM, OPEN_MPI, CannotRun, salloc
from rig.libraries import DEBIAN_HAS_OPEN_MPI_4, WITH_PMIX_3, require_slurms_pmix
from rig.networks import BRIDGES
from rig.routes import HOLD, SRUN
from rig.sites import FREQUENCIES, TWO_TYPES_AND_SCRATCH, launch_after_restart


def on_and_off(lab, name, script, where, **env):
    return lab.run(script, where, **env), lab.run(script, where, INSTEP_WORKAROUND_OFF=name, **env)


def test_pmix_security(lab):
    require_slurms_pmix()
    lab.app(LIBRARIES["ompi5"])
    on, off = on_and_off(lab, "pmix_security", "mpirun ./app", SRUN)
    on.world(2)
    assert "munge" in off.err, off


def test_pmix3_packing(lab):
    lab.app(WITH_PMIX_3, "spawner")
    on, off = on_and_off(lab, "pmix3_packing", "mpirun -n 1 ./app spawn 1", salloc("-N2 -n2"))
    assert "merged=2" in on.world(1).lines and "merged=2" not in off.lines, off


def test_pmix_node_ids(lab):
    """Without direct connections, the plugin's hang comes every time."""
    require_slurms_pmix()
    if not DEBIAN_HAS_OPEN_MPI_4:
        raise CannotRun("without them, the plugin's fence crashes later versions of Open MPI")
    lab.app(OPEN_MPI)
    lab.reusable = False
    lists = ["SLURM_JOB_NODELIST", "SLURM_NODELIST"]
    script = "mpirun --route=srun ${INSTEP_WORKAROUND_OFF:+--timeout 3} -host n2:1,n3:2 ./app"
    on, off = on_and_off(lab, "pmix_node_ids", script, salloc("-N3 --ntasks-per-node=2"),
                         SLURM_PMIX_DIRECT_CONN="false", SHOW=" ".join(lists))
    assert {value for name in lists for value in on.world(3).column(name)} == {"n[1-3]"}
    assert off.status != 0 and not off.ranks, off


def test_ring_fence(lab):
    require_slurms_pmix()
    lab.app(OPEN_MPI, "pmix_barrier")
    on, off = on_and_off(lab, "ring_fence", "rm -f came.*; mpirun ./app", SRUN)
    assert on.ok().lines == ["early=0"] * 2
    assert off.ok().lines != on.lines


def test_pmi2_answers(lab):
    lab.app(MPICH)
    on, off = on_and_off(lab, "pmi2_answers", "mpirun -n 1 ./app : -n 1 ./app", SRUN)
    assert on.world(2).column("app") == [0, 1] != off.column("app")


def test_pmi2_line_length(lab):
    """The client stores the longest value that it is offered, as MPICH does with an address."""
    lab.write("client", r"""#!/bin/bash
        ask() { echo "$1" >&$PMI_FD; read -t 5 reply <&$PMI_FD; }
        ask "cmd=init pmi_version=1 pmi_subversion=1"
        ask cmd=get_maxes; value=$(printf "%0$((${reply##*vallen_max=} - 1))d" 0)
        ask cmd=get_my_kvsname; store="kvsname=${reply##*kvsname=} key=address-of-rank-$PMI_RANK"
        ask "cmd=put $store value=$value"; ask cmd=barrier_in; ask "cmd=get $store"
        [[ $reply = *value=$value ]] && echo whole
        ask cmd=finalize
        """, 0o755)
    lab.reusable = False
    on, off = on_and_off(lab, "pmi2_line_length",
                         "mpirun --library=mpich --timeout 10 -n 1 ./client", SRUN)
    assert on.ok().lines == ["whole"] and not off.lines, off


def test_mpich_segments(lab):
    """MPICH unlinks these once its ranks have attached. Rank 0 stands still between the two."""
    lab.write("rank.py", """if True:
        import mmap, os, signal, sys, tempfile
        if os.environ["PMI_RANK"] == "1":
            sys.exit(int(open("attached").read()))
        file, _ = tempfile.mkstemp(prefix="mpich_shar_tmp", dir="/dev/shm")
        os.ftruncate(file, 4096)
        segment = mmap.mmap(file, 4096)
        with open("attached", "w") as fifo:
            fifo.write("3")
        signal.pause()
        """)
    lab.reusable = False
    script = """rm -f attached; mkfifo attached
                mpirun --library=openmpi -n 2 python3 rank.py; ls /dev/shm | grep -c mpich_shar"""
    on, off = on_and_off(lab, "mpich_segments", script, NO_SLURM)
    assert (on.says("rank 1").lines, off.lines) == (["0"], ["1"])


def test_uncounted_gpus(boot):
    lab = boot(nodes=2, setup=TWO_TYPES_AND_SCRATCH)
    on, off = on_and_off(lab, "uncounted_gpus", "mpirun -n 1 printenv CUDA_VISIBLE_DEVICES",
                         salloc("-N1 --exclusive --gres=gpu:v:1"))
    assert on.ok().lines == ["0,1,2,3"] != off.lines


def test_frequency_mask(boot):
    lab = boot(cpus="real", nodes=1, node_setup=FREQUENCIES, conf="CpuFreqGovernors=UserSpace")
    lab.reusable = False
    job = salloc("-N1 --exclusive --cpu-freq=1000000")
    script = "mpirun -n 1 sh -c 'cat /run/lab/cpu*/cpufreq/scaling_setspeed'"
    off = lab.run(script, job, INSTEP_WORKAROUND_OFF="frequency_mask")
    assert set(off.ok().lines) == {"2000000"}
    assert set(lab.run(script, job).ok().lines) == {"1000000"}


def test_step_retry(boot):
    launch = launch_after_restart(
        boot, "INSTEP_WORKAROUND_OFF=step_retry mpirun ./app || touch refused; mpirun ./app")
    assert (launch.lab / "refused").exists()
    launch.cluster.signal(launch.cluster.daemon("slurmd-n2"), signal.SIGCONT)
    launch.wait().on("n1 n2", quiet=False)


def test_sleeping_srun(lab):
    """Two launches begin during a suspension. One ends after the resume. The other sleeps on."""
    lab.app(MPICH)
    lab.reusable = False
    launch = lab.start(f"""mpirun true; touch known; {HOLD}
                           INSTEP_WORKAROUND_OFF=sleeping_srun mpirun touch woken &
                           mpirun --verbose ./app""", salloc("-N2 -n2"))
    launch.until((lab / "known").exists, "the first launch")
    lab.cluster.admin("scontrol", "suspend", launch.job)
    (lab / "release").touch()
    launch.until(lambda: launch.so_far().err.count("runs scontrol --local show job") >= 2,
                 "mpirun's second look at the job")
    lab.cluster.admin("scontrol", "resume", launch.job)
    assert launch.until_status().column("size") == [2, 2]
    assert not (lab / "woken").exists()


def test_srun_sigterm(lab):
    """mpirun is a step's task, and each rank takes a second over its checkpoint."""
    lab.write("rank", """#!/bin/bash
        trap 'sleep 1; touch $1.saved.$PMI_RANK; exit' TERM; touch $1.up.$PMI_RANK
        while :; do sleep 0.05; done 2>/dev/null""", 0o755)
    for name, switch in (("on", ""), ("off", "INSTEP_WORKAROUND_OFF=srun_sigterm")):
        launch = lab.start(f"{switch} srun -N1 -n1 mpirun --library=mpich -n 2 ./rank {name}",
                           salloc("-N1 -n2"))
        launch.until(lambda: len(list(lab.directory.glob(f"{name}.up.*"))) == 2, "the ranks' start")
        lab.cluster.admin("scancel", "--signal=TERM", launch.job)
        launch.wait()
    assert sorted(path.name for path in lab.directory.glob("*.saved.*")) == [
        "on.saved.0", "on.saved.1"]


def test_dead_ends(boot):
    lab = boot(node_setup=BRIDGES)
    lab.app(LIBRARIES["mpich"])
    on, off = on_and_off(lab, "dead_ends", "mpirun ${INSTEP_WORKAROUND_OFF:+--timeout 3} ./app",
                         salloc("-N2 -n2"))
    on.on("n1 n2")
    assert off.status != 0 and "172.17.0.1" in off.err, off
