"""The MPIR table, with gdb as its client, and gdb as a rank."""

import re

from rig import MPICH
from rig.pairings import row
from rig.routes import for_routes

# By its address, as for a stripped mpirun: an entry is two pointers and an int.
PRINT_TABLE = r"""
set language c
set $entry = *(char***)&MPIR_proctable
set $rank = 0
while $rank < *(int*)&MPIR_proctable_size
  printf "entry=%d host=%s file=%s pid=%d\n", $rank, $entry[0], $entry[1], *(int*)($entry + 2)
  set $entry += 3
  set $rank += 1
end
"""
GDB = "ASAN_OPTIONS=$ASAN_OPTIONS:detect_leaks=0 gdb -batch -nx -readnever"


def check_table(on, result, ranks):
    entries = result.records("entry")
    assert [(each["host"], each["pid"]) for each in entries] == [
        (rank["host"], rank["pid"]) for rank in ranks], result
    assert all((on.lab / "app").samefile(each["file"]) for each in entries), result


@row(sample=2)
def test_a_debugger_that_attaches_finds_the_ranks(on):
    launch, ranks = on.holding()
    on.lab.write("table.gdb", PRINT_TABLE)
    check_table(on, on.lab.run(f"{GDB} -p {launch.launcher} -x table.gdb"), ranks)
    launch.release().ok()


@row(sample=2)
def test_a_debugger_that_starts_mpirun_gets_the_ranks_before_they_run(on):
    on.lab.write("launch.gdb", f"""
        break main
        run
        set *(int*)&MPIR_being_debugged = 1
        break MPIR_Breakpoint
        continue
        {PRINT_TABLE}
        printf "state=%d\\n", *(int*)&MPIR_debug_state
        shell until [ -e attached ]; do sleep 0.05; done
        continue
        """)
    launch = on.start(f"{GDB} -x launch.gdb --args {on.app()}")
    launch.until_output("state=1")
    held = [on.cluster.process(entry["pid"]) for entry in launch.so_far().records("entry")]
    assert [(each.name, each.state) for each in held] == [("app", "T")] * 2
    (on.lab / "attached").touch()
    result = launch.wait()
    assert result.column("size") == [2, 2] and "exited normally" in result.out, result
    check_table(on, result, result.ranks)


TYPIST = r"""
import os, pty, sys
pid, terminal = pty.fork()
if pid == 0:
    os.execvp("mpirun", "mpirun -n 1 gdb -q -nx ./app".split())

def expect(text):
    seen = b""
    while text not in seen:
        seen += (piece := os.read(terminal, 4096))
        os.write(1, piece)

expect(b"(gdb) ")
os.write(terminal, b"run hold\n")
expect(b"size=1")
os.write(terminal, b"\x03")
expect(b"received signal SIGINT")
os.write(terminal, b"print 6 * 7\nshell touch release\ncontinue\n")
expect(b"exited normally")
os.write(terminal, b"quit\n")
sys.exit(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
"""


@for_routes(libraries=[MPICH])
def test_gdb_on_a_terminal_survives_an_interrupt(lab, where, library):
    lab.app(library)
    lab.write("typist.py", TYPIST)
    result = lab.run("python3 typist.py", where).ok()
    assert re.search(r"\$1 = 42", result.out), result
