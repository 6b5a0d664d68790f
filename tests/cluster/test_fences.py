"""Whatever happens while ranks wait for each other in MPI_Init, the launch ends cleanly."""

import signal

from rig.pairings import row
from rig.routes import HOLD, RANK

ACROSS_NODES = ["native-nodes", "remote"]


def half_in_a_fence(on):
    """Rank 0 has entered its first fence, and rank 1 comes once it is released."""
    on.lab.app(on.library)
    launch = on.start(on.shells(f"[ {RANK} = 0 ] || {{ echo $$ >late; {HOLD}; }}; exec ./app",
                                "--verbose"))
    launch.until_error("gets Enter from n1")
    return launch, int(launch.until(lambda: (on.lab / "late").exists()
                                    and (on.lab / "late").read_text(), "rank 1's start"))


def messages(result):
    return [line for line in result.err.splitlines() if line.startswith("instep: ")]


@row(ACROSS_NODES)
def test_the_rank_that_is_awaited_dies(on):
    launch, late = half_in_a_fence(on)
    on.cluster.signal(late, signal.SIGKILL)
    result = launch.wait()
    assert result.status == 137 and "rank 1 on n2 was killed" in messages(result)[0], result
    on.lab.assert_nothing_running()


@row(ACROSS_NODES, sample=1)
def test_a_rank_that_waits_dies(on):
    launch, _ = half_in_a_fence(on)
    on.cluster.signal(on.cluster.named("app")[0].pid, signal.SIGKILL)
    result = launch.wait()
    assert result.status == 137 and "rank 0 on n1" in messages(result)[0], result
    on.lab.assert_nothing_running()


@row(ACROSS_NODES)
def test_the_agent_that_is_awaited_dies(on):
    launch, late = half_in_a_fence(on)
    on.cluster.signal(on.cluster.process(late).parent, signal.SIGKILL)
    result = launch.wait()
    assert result.status == 137 and messages(result) == ["instep: lost rank 1 on n2"], result
    on.lab.assert_nothing_running()


@row(["native-nodes"])
def test_an_outage_is_waited_out(on):
    launch, _ = half_in_a_fence(on)
    on.lab.reusable = False
    on.cluster.set_link("n2", "down")
    (on.lab / "release").touch()
    launch.until(lambda: "backoff:2" in on.cluster.admin_on("n2", "ss", "-Hti"),
                 "the news from n2 to be sent again and again")
    on.cluster.set_link("n2", "up")
    launch.wait().on("n1 n2", quiet=False)


@row(["native-nodes"])
def test_a_suspension_is_waited_out(on):
    launch, late = half_in_a_fence(on)
    on.cluster.admin("scontrol", "suspend", launch.job)
    launch.until(lambda: on.cluster.process(late).state == "T", "rank 1's stop")
    (on.lab / "release").touch()
    on.cluster.admin("scontrol", "resume", launch.job)
    launch.wait().on("n1 n2", quiet=False)
