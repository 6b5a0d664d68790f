"""--torch-env. tests/frameworks has the same with real PyTorch and JAX."""

from rig import NO_SLURM, salloc
from rig.pairings import row
from rig.routes import TWO_BY_TWO

# It does what torch.distributed does with the variables, and holds the port until it is released.
MEET = """import os, socket, time
value = os.environ
place = value["MASTER_ADDR"], int(value["MASTER_PORT"])
if value["RANK"] == "0":
    while not os.path.exists("release"):
        time.sleep(0.02)
    server = socket.socket()
    server.bind(("", place[1]))
    server.listen()
    peers = [server.accept() for _ in range(int(value["WORLD_SIZE"]) - 1)]
else:
    os.write(1, b"started\\n")
    while socket.socket().connect_ex(place):
        time.sleep(0.02)
line = "rank={RANK} size={WORLD_SIZE} local_rank={LOCAL_RANK} local={LOCAL_WORLD_SIZE}"
os.write(1, (line + " port={MASTER_PORT}\\n").format(**value).encode())
"""


@row(libraries=["openmpi"])
def test_the_ranks_meet_at_rank_0(on):
    on.lab.write("meet.py", MEET)
    result = on.start(on.mpirun("--torch-env python3 meet.py")).release().ok()
    assert result.column("rank") == [0, 1] and result.column("size") == [2, 2], result


def test_launches_that_share_a_node_get_different_ports(lab):
    lab.write("meet.py", MEET)
    launch = lab.start("for i in 1 2 3 4; do mpirun -n 4 python3 meet.py & done; wait", TWO_BY_TWO,
                       INSTEP_TORCH_ENV="yes")
    launch.until_output("started", 12)
    result = launch.release()
    assert result.column("local") == [2] * 16 and len(set(result.column("port"))) == 4, result
    assert [rank["local_rank"] for rank in result.ranks] == [rank["rank"] % 2
                                                             for rank in result.ranks]


def test_a_scripts_own_address_and_port_stay_and_nothing_is_set_unasked(lab):
    show = "sh -c 'echo $RANK $MASTER_ADDR $MASTER_PORT'"
    result = lab.run(f"MASTER_ADDR=head MASTER_PORT=29500 RANK=7 mpirun --torch-env -n 1 {show}; "
                     f"mpirun -n 1 {show}", NO_SLURM)
    assert result.ok().lines == ["0 head 29500", ""]


def test_a_route_that_cannot_set_them_is_refused(lab):
    lab.run("mpirun --route=direct --torch-env true", salloc("-n1")).refused("PyTorch")
