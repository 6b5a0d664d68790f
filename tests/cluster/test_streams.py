"""Standard input, output and error arrive whole, promptly, and in each dialect's format, on every
route."""

import os
import random
import re
import signal
from collections import Counter

import pytest

from rig import sbatch
from rig.pairings import IN_A_JOB, ON_TWO_NODES, row
from rig.routes import HOLD, RANK, table

BOTH_STREAMS = f"echo out{RANK}; echo err{RANK} >&2"


@row(sanitized=["srun-mpich"])
def test_twenty_megabytes_reach_a_slow_rank_0(on):
    command = on.shells(f"sleep 1; echo {RANK} $(cksum)")
    sent, *received = on.run(f"seq 2700000 >in; cksum <in; cat in | {command}").ok().lines
    assert int(sent.split()[1]) > 20_000_000
    assert sorted(received) == [f"0 {sent}", "1 4294967295 0"]


@row(ON_TWO_NODES)
def test_input_crosses_once_to_the_node_that_reads_it(on):
    before = {node: on.cluster.bytes_sent_to(node) for node in on.hosts}
    result = on.run("head -c 30000000 /dev/zero | " + on.shells("wc -c", "--stdin 1"))
    assert sorted(result.ok().lines) == ["0", "30000000"]
    idle, reading = (on.cluster.bytes_sent_to(node) - before[node] for node in on.hosts)
    assert idle < 1_000_000 and 30_000_000 < reading < 36_000_000


@row()
def test_input_that_nobody_reads_does_not_hold_the_launch(on):
    on.run(f"yes | {on.shells('true')}").ok()


@row(sample=3)
@table("option, counts", {"all": ("all", [3, 3]), "none": ("none", [0, 0]), "1": ("1", [0, 3])})
def test_who_reads_input(on, option, counts):
    command = on.shells(f"echo {RANK} $(wc -c)", f"--stdin {option}")
    result = on.run(f"printf abc | {command}").ok()
    assert sorted(result.lines) == [f"{rank} {count}" for rank, count in enumerate(counts)]


@row(sample=3)
def test_input_to_some_ranks(on):
    command = on.shells(f"echo {RANK} $(wc -c)", "--oversubscribe --stdin 1,2", count=3)
    assert sorted(on.run(f"printf abc | {command}").ok(quiet=False).lines) == ["0 0", "1 3", "2 3"]


@row(sanitized=["native-nodes-mpich", "native-openmpi"])
def test_long_lines_are_not_torn(on):
    lengths = ([10_000] * 200 + [1 << 20]) * 4
    for rank in "01":
        on.lab.write(f"lines.{rank}", "".join(rank * length + "\n" for length in lengths))
    lines = on.run(on.shells(f"cat lines.{RANK}")).ok().lines
    assert Counter((line[0], len(line), line.count(line[0])) for line in lines) == Counter(
        (rank, length, length) for rank in "01" for length in lengths)


@row()
def test_binary_output_with_no_last_newline_is_unchanged(on):
    data = random.Random(1).randbytes(3 << 20) + b"\r\n\x04\x03 no newline"
    on.lab.write("data", data)
    assert on.run(on.shells("cat data", count=1)).ok().raw == data


@row(sample=3)
def test_a_prompt_shows_before_its_line_ends(on):
    launch = on.start(on.shells(f'printf "name? "; {HOLD}', count=1))
    launch.until_output("name? ")
    assert launch.release().ok().out == "name? "


@row(libraries=["openmpi"])
def test_an_unflushed_printf_shows_while_the_program_runs(on):
    launch = on.start(on.app("unflushed"))
    launch.until_output("not flushed\n", 2)
    launch.release().world(2)


@row()
def test_a_closed_pipe_ends_the_launch(on):
    result = on.run(f"set -o pipefail; {on.shells('exec yes')} | head -1")
    assert (result.status, result.lines) == (141, ["y"]), result
    on.lab.assert_nothing_running()


@row(sample=3)
def test_a_full_disk_is_an_error(on):
    on.run(on.shells("echo result") + " >/dev/full").fails(125, "No space left")


@row()
def test_a_slow_reader_slows_the_ranks(on):
    launch = on.start(f"{on.shells('exec yes')} | {HOLD}")
    launch.until_blocked("yes", 2)
    for each in on.cluster.named("mpirun", "instep-agent", "instep-rank"):
        assert on.cluster.number(each.pid, "RssAnon") < 40 << 10, each
    launch.release()


@row(sample=3)
def test_a_timeout_is_reported_while_the_reader_is_stopped(on):
    command = on.shells("exec yes", "--timeout 2")
    launch = on.start(f"set -o pipefail; {command} | {{ {HOLD}; cat >/dev/null; }}")
    launch.until_error("2 s")
    launch.until_gone("yes")
    launch.release().fails(110, "2 s")


@row(sample=2)
@pytest.mark.parametrize("fifo", ["never opened", "never read"])
@pytest.mark.parametrize("ending", ["timeout", "SIGTERM"])
def test_an_output_file_that_is_a_fifo_does_not_hold_the_launch(on, ending, fifo):
    os.mkfifo(on.lab / "fifo")
    (on.lab / "fifo").chmod(0o666)
    with open(on.lab / "fifo" if fifo == "never read" else os.devnull, "r+b", buffering=0):
        options = "-outfile-pattern fifo" + " --timeout 2" * (ending == "timeout")
        launch = on.start(on.shells("exec yes", options), INSTEP_GRACE="1")
        if ending == "SIGTERM":
            launch.until_blocked("yes", 2)
            launch.signal(signal.SIGTERM)
            launch.until_error("waiting for a reader")
            launch.signal(signal.SIGTERM)
        assert launch.wait().status == (110 if ending == "timeout" else 143), launch.so_far()
        assert "output were lost" in launch.so_far().err
    on.lab.assert_nothing_running()


@row(["native", "native-in-job"], ["mpich"])
def test_mpirun_reads_a_flood_on_its_own_host_itself(on):
    on.where = sbatch(on.route.job) if on.route.job else on.where
    on.lab.write("lines", "".join(f"{number:09}\n" for number in range(1_000_000)))
    launch = on.start(on.shells(f"cat lines; touch written.{RANK}; {HOLD}") + " | sort | uniq -c")
    launch.until(lambda: len(list(on.lab.directory.glob("written.*"))) == 2, "the writing")
    [agent] = on.cluster.named("instep-agent")
    assert on.cluster.number(agent.pid, "rchar", "io") < 5_000_000
    assert launch.release().ok().lines == [f"      2 {number:09}" for number in range(1_000_000)]


def with_a_stopped_reader(on, script):
    """The ranks have written 100,000 lines, and the reader has taken none."""
    command = on.shells(f"seq 50000; touch written.{RANK}; {script}")
    launch = on.start(f"set -o pipefail; {command} | {{ {HOLD}; wc -lc; }}", INSTEP_GRACE="0")
    launch.until(lambda: len(list(on.lab.directory.glob("written.*"))) == 2, "the writing")
    launch.signal(signal.SIGTERM)
    launch.until_error("waiting for a reader")
    return launch


@row(libraries=["mpich5", "impi"], sample=3)
@table("script", {"ended ranks": ":", "running ranks": "exec sleep 600"})
def test_a_signal_loses_no_output(on, script):
    assert with_a_stopped_reader(on, script).release().out.split()[0] == "100000"


@row(libraries=["mpich5", "impi"], sample=2)
def test_a_second_signal_says_how_much_was_lost(on):
    launch = with_a_stopped_reader(on, ":")
    launch.signal(signal.SIGTERM)
    launch.until_gone("mpirun")
    result = launch.release()
    lost = int(re.search(r"(\d+) bytes of the ranks' output were lost", result.err)[1])
    written = 2 * sum(len(f"{number}\n") for number in range(1, 50001))
    assert (result.status, lost + int(result.out.split()[1])) == (143, written), result


@row(["srun", "native-nodes"], ["mpich5"], sample=1)
def test_scancel_loses_no_output(on):
    """Each rank writes until its pipe is full, and counts the lines that it got rid of."""
    on.lab.write("writer.py", """if True:
        import os, select, signal
        os.set_blocking(1, False)
        lines = 0
        while select.select([], [1], [], 2)[1]:
            lines += os.write(1, b"x" * 999 + b"\\n") // 1000
        with open("count." + os.environ["PMI_RANK"], "w") as file:
            file.write(str(lines))
        signal.pause()
        """)
    launch = on.start(f"trap '' TERM HUP; {on.mpirun('python3 writer.py')} | {{ {HOLD}; wc -l; }}")

    def counts():
        return [int(path.read_text() or 0) for path in on.lab.directory.glob("count.*")]
    launch.until(lambda: len(counts()) == 2 and all(counts()), "the writers' wait")
    on.cluster.admin("scancel", "--signal=TERM", f"{launch.job}.0")
    launch.until_gone("instep-agent")
    assert int(launch.release().out) == sum(counts())


CTIME = r"\[?\w{3} \w{3} [ \d]\d \d\d:\d\d:\d\d \d{4}\]?"


@row(sample=2)
@pytest.mark.parametrize("options, out, err", [
    pytest.param(*values, id=values[0].split()[0]) for values in [
        ("--tag-output", [r"\[\S+,1\]<stdout>: ?out1"], [r"\[\S+,1\]<stderr>: ?err1"]),
        ("--timestamp-output", [CTIME + "SEPARATORout1"], [CTIME + "SEPARATORerr1"]),
        ("-l", [r"\[1\] out1"], [r"\[1\] err1"]),
        ("-prepend-pattern %r@%h:", ["1@HOST:out1"], ["1@HOST:err1"]),
        ("--merge-stderr-to-stdout", ["err1", "out1"], []),
    ]])
def test_formats(on, options, out, err):
    result = on.run(on.shells(BOTH_STREAMS, options)).ok(quiet=False)
    for stream, text, patterns in (("stdout", result.out, out), ("stderr", result.err, err)):
        lines = sorted(line for line in text.splitlines() if line.endswith("1"))
        separator = " : " if on.library.family == "intel" else f"<{stream}>: ?"
        pattern = "\n".join(patterns).replace("HOST", on.hosts[1]).replace("SEPARATOR", separator)
        assert re.fullmatch(pattern, "\n".join(lines)), result


@row(sample=3)
def test_output_from_one_rank(on):
    assert on.run(on.shells(BOTH_STREAMS, "-output-from 1")).ok(quiet=False).lines == ["out1"]


@row(libraries=["openmpi"], sample=3)
def test_open_mpi_4s_output_tree(on):
    command = on.shells(BOTH_STREAMS, "--output-filename logs").replace("mpirun", "orterun")
    assert sorted(on.run(command).ok(quiet=False).lines) == ["out0", "out1"]
    assert (on.lab / "logs/1/rank.0/stdout").read_text() == "out0\n"
    assert (on.lab / "logs/1/rank.1/stderr").read_text() == "err1\n"


@row()
def test_hydras_output_files(on):
    options = "-outfile-pattern out.%r -errfile-pattern errors"
    assert not on.run(on.shells(BOTH_STREAMS, options)).ok().out
    assert [(on.lab / f"out.{rank}").read_text() for rank in (0, 1)] == ["out0\n", "out1\n"]
    assert sorted((on.lab / "errors").read_text().split()) == ["err0", "err1"]


@row(IN_A_JOB)
def test_sruns_own_output_file_gets_the_ranks_text(on):
    on.run(on.shells(f"echo out{RANK}", "'--srun-arg=--output=the file'")).ok()
    assert sorted((on.lab / "the file").read_text().splitlines()) == ["out0", "out1"]


@row(IN_A_JOB)
def test_sattach_is_harmless(on):
    launch, _ = on.holding("catch")
    for keys in ("</dev/null", f"< <(echo; echo words; {HOLD})"):
        on.lab.start(f"sattach {launch.job}.0 {keys}")
    launch.until(lambda: sum(bool(on.cluster.sockets(each.pid, "established"))
                             for each in on.cluster.named("sattach")) == 2, "sattach's start")
    launch.until_progress()
    launch.signal(signal.SIGUSR1)
    launch.until_output("caught=", 2)
    launch.release().world(2)


@row()
def test_orders_that_no_command_line_could_hold(on):
    on.lab.write("values", f"A={'a' * 70_000} B={'b' * 70_000}")
    command = on.shells("echo ${#TEST_A} ${#TEST_B}", "-x TEST_A=$A -x TEST_B=$B")
    assert on.run(f"source ./values; {command}").ok().lines == ["70000 70000"] * 2


@row(libraries=["openmpi", "ompi5"], sample=3)
def test_a_rank_file_of_twelve_thousand_lines(on):
    on.lab.write("ranks", "".join(f"rank {rank}={on.hosts[rank % 2]} slot={rank % 2}\n"
                                  for rank in range(12_000)))
    on.run(on.app(options="--rankfile ranks", program="report")).on(" ".join(on.hosts))
