"""The verdict on the network, over soft RoCE."""

import json

from rig import LIBRARIES, MPICH, OPEN_MPI, salloc
from rig.routes import for_libraries
from rig.transports import transports

JOB = salloc("-N2 -n2")
LAUNCH = "env -u OMPI_MCA_btl mpirun --summary-file summary.json ./app hold"


def work_for_a_while(lab, launch):
    """Two agents, slowed by emulation, must each have looked at ranks that have met."""
    launch.holding(2)
    launch.until(lambda: all(path.stat().st_size > 300 for path in lab.directory.glob("ticks.*")),
                 "a while of work", timeout=120)


def summed_up_transport(lab):
    return json.loads((lab / "summary.json").read_text())["transport"]


def transport_of(lab, launch):
    work_for_a_while(lab, launch)
    return launch.release().on("n1 n2", quiet=False), summed_up_transport(lab)


def test_a_fabric_in_use_is_named_in_the_summary_alone(lab):
    """The launch is ended, since over soft RoCE MPICH often hangs in MPI_Finalize."""
    lab.app(MPICH)
    launch = lab.start(f"{LAUNCH} & echo $! >launcher; wait $!", JOB)
    work_for_a_while(lab, launch)
    lab.cluster.admin("kill", (lab / "launcher").read_text().strip())
    result = launch.wait()
    assert result.column("size") == [2, 2] and "TCP" not in result.err, result
    assert summed_up_transport(lab) == "RoCE"


def test_tcp_beside_an_active_port_is_named_in_the_summary_alone(lab):
    lab.app(OPEN_MPI)
    result, transport = transport_of(lab, lab.start(LAUNCH, JOB))
    assert not result.err and transport == "TCP", result


def test_a_port_that_is_down_is_named(lab, alter):
    lab.app(OPEN_MPI)
    alter("n2", "ip link set eth1 down", "ip link set eth1 up")
    doctor = lab.run("mpirun --doctor ./app", JOB)
    assert doctor.status == 1 and "n2: RoCE port rxe0:1 is DOWN" in doctor.out, doctor
    result = lab.run("mpirun --timeout 8 sleep 600", JOB)
    assert result.status == 110, result
    assert "on n2, the RoCE port rxe0:1 is DOWN" in result.err and "--exclude=n2" in result.err


def test_the_doctor_passes_healthy_machines(lab):
    lab.app(OPEN_MPI)
    result = lab.run("mpirun --doctor ./app", JOB).ok()
    assert "n[1-2]: RoCE port rxe0:1" in result.out, result
    assert "n[1-2]: the other nodes can be reached" in result.out, result


@for_libraries([OPEN_MPI, LIBRARIES["ompi5"], LIBRARIES["impi"]])
def test_no_probe_is_skipped_beside_a_fabric(lab, library):
    lab.app(library)
    (skipping, result), (probing, _) = (
        transports(lab, library, "mpirun --explain ./app", JOB, INSTEP_SKIP_PROBES=switch)
        for switch in ("yes", "no"))
    assert skipping == probing and " skips " not in result.err, result
