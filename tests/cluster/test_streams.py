"""Standard input, output and error arrive whole, promptly, and in each dialect's format."""

import random
import re
import time

from rig import MPICH, OPEN_MPI
from rig.routes import HOLD, RANK, ROUTES, for_routes, last_host, table


def shells(library, script, options="", count=2):
    return f"mpirun --library={library.family} -n {count} {options} sh -c '{script}'"


@for_routes(ROUTES)
def test_fifty_megabytes_reach_a_slow_rank_0(lab, where, library):
    script = f"sleep 1; echo {RANK} $(cksum)"
    result = lab.run(f"seq 6500000 | cksum; seq 6500000 | {shells(library, script)}", where).ok()
    sent, *received = result.lines
    assert int(sent.split()[1]) > 50_000_000
    assert sorted(received) == [f"0 {sent}", "1 4294967295 0"]


@for_routes()
def test_input_that_nobody_reads_does_not_hold_the_launch(lab, where, library):
    lab.run(f"yes | {shells(library, 'true')}", where).ok()


@for_routes()
@table("option, counts", {"1": ("1", [0, 3]), "all": ("all", [3, 3]), "none": ("none", [0, 0])})
def test_who_reads_input(lab, where, library, option, counts):
    command = shells(library, f"echo {RANK} $(wc -c)", f"--stdin {option}")
    result = lab.run(f"printf abc | {command}", where).ok()
    assert sorted(result.lines) == [f"{rank} {count}" for rank, count in enumerate(counts)]


@for_routes()
@table("length, count", {"10 kB": (10_000, 4000), "1 MiB": (1 << 20, 8)})
def test_long_lines_are_not_torn(lab, where, library, length, count):
    for rank in "01":
        lab.write(f"lines.{rank}", (rank * length + "\n") * count)
    tally = "awk '{ seen[$0]++ } END { for (line in seen) print seen[line], length(line) }'"
    result = lab.run(f"set -o pipefail; {shells(library, f'cat lines.{RANK}')} | {tally}", where)
    assert result.ok().lines == [f"{count} {length}"] * 2


@for_routes()
def test_binary_output_with_no_last_newline_is_unchanged(lab, where, library):
    data = random.Random(1).randbytes(3 << 20) + b"\r\n\x04\x03 no newline"
    lab.write("data", data)
    assert lab.run(shells(library, "cat data", count=1), where).ok().raw == data


@for_routes()
def test_a_prompt_shows_before_its_line_ends(lab, where, library):
    launch = lab.start(shells(library, f'printf "name? "; {HOLD}', count=1), where)
    launch.until_output("name? ")
    assert launch.release().ok().out == "name? "


@for_routes(ROUTES, [OPEN_MPI])
def test_an_unflushed_printf_shows_while_the_program_runs(lab, where, library):
    lab.app(library)
    launch = lab.start("mpirun -n 2 ./app unflushed", where)
    launch.until_output("not flushed\n", 2)
    launch.release().world(2)


@for_routes()
def test_a_closed_pipe_ends_the_launch(lab, where, library):
    lab.app(library)
    result = lab.run("mpirun -n 2 ./app chatter | head -1", where)
    assert len(result.lines) == 1 and result.column("size") == [2]
    lab.assert_nothing_running()


@for_routes()
def test_a_full_disk_is_an_error(lab, where, library):
    result = lab.run(shells(library, "echo result") + " >/dev/full", where)
    assert result.says("No space left").status != 0


@for_routes()
def test_a_slow_reader_slows_the_ranks(lab, where, library):
    launch = lab.start(f"mpirun --library={library.family} -n 2 yes | {HOLD}", where)

    def written():
        writers = [each.pid for each in lab.cluster.guests() if each.name == "yes"]
        return [int((lab.cluster.proc(pid) / "io").read_text().split()[3]) for pid in writers]

    def blocked():
        before = written()
        time.sleep(0.3)
        assert sum(before) < 200 << 20, "the output is piling up somewhere"
        return len(before) == 2 and all(before) and written() == before

    launch.until(blocked, "the writers' wait")
    resident_pages = int((lab.cluster.proc(launch.launcher) / "statm").read_text().split()[1])
    assert resident_pages * 4096 < 40 << 20
    launch.release()


BOTH_STREAMS = f"echo out{RANK}; echo err{RANK} >&2"
CTIME = r"\[?\w{3} \w{3} [ \d]\d \d\d:\d\d:\d\d \d{4}\]?"

# options: (patterns of rank 1's lines on standard output, on standard error)
FORMATS = {
    "": (["out1"], ["err1"]),
    "--tag-output": ([r"\[1,1\]<stdout>: ?out1"], [r"\[1,1\]<stderr>: ?err1"]),
    "--timestamp-output": ([CTIME + "<stdout>: ?out1"], [CTIME + "<stderr>: ?err1"]),
    "-l": ([r"\[1\] out1"], [r"\[1\] err1"]),
    "-prepend-pattern %r@%h:": (["1@HOST:out1"], ["1@HOST:err1"]),
    "--merge-stderr-to-stdout": (["err1", "out1"], []),
}


@for_routes()
def test_formats(lab, where, library):
    for options, expected in FORMATS.items():
        result = lab.run(shells(library, BOTH_STREAMS, options), where).ok(quiet=False)
        for text, patterns in zip((result.out, result.err), expected):
            lines = sorted(line for line in text.splitlines() if line.endswith("1"))
            pattern = "\n".join(patterns).replace("HOST", last_host(where))
            assert re.fullmatch(pattern, "\n".join(lines)), result


@for_routes(libraries=[OPEN_MPI])
def test_open_mpi_4s_output_tree(lab, where, library):
    command = shells(library, BOTH_STREAMS, "--output-filename logs").replace("mpirun", "orterun")
    assert sorted(lab.run(command, where).ok(quiet=False).lines) == ["out0", "out1"]
    assert (lab / "logs/1/rank.0/stdout").read_text() == "out0\n"
    assert (lab / "logs/1/rank.1/stderr").read_text() == "err1\n"


@for_routes(libraries=[MPICH])
def test_hydras_output_files(lab, where, library):
    options = "-outfile-pattern out.%r -errfile-pattern errors"
    assert not lab.run(shells(library, BOTH_STREAMS, options), where).ok().out
    assert [(lab / f"out.{rank}").read_text() for rank in (0, 1)] == ["out0\n", "out1\n"]
    assert sorted((lab / "errors").read_text().split()) == ["err0", "err1"]
