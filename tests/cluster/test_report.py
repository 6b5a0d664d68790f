"""A report that is made in a job gives the same plan on a machine without Slurm."""

import json

from rig import MPICH, NO_SLURM, OPEN_MPI, salloc, sbatch
from rig.routes import TWO_BY_TWO,  table


def forget_the_site(lab):
    for name in ("app", "hosts"):
        (lab / name).unlink(missing_ok=True)


@table("library, where, line", {
    "a batch script": (OPEN_MPI, sbatch("-N2 -n4 -c2"), "mpirun --map-by socket"),
    "a host file and a variable": (MPICH, TWO_BY_TWO, "HYDRA_HOST_FILE=hosts mpirun -n 3"),
    "the vendor route": (OPEN_MPI, TWO_BY_TWO, "OMPI_MCA_btl=self,tcp INSTEP_ROUTE=vendor mpirun"),
    "no job": (MPICH, NO_SLURM, "mpirun -n 2 -bind-to core"),
})
def test_a_replay_prints_what_the_dry_run_did(lab, library, where, line):
    lab.app(library, "report")
    lab.write("hosts", "\ufeff10.77.0.2:2\r\nn1:1\r\n")
    lab.run(f"""set -e; {line} --dry-run=json ./app >json
        {line} --dry-run --explain --report r ./app >text 2>explanation""", where).ok()
    forget_the_site(lab)
    result = lab.run("instep --replay r", NO_SLURM, INSTEP_ROUTE="direct").ok(quiet=False)
    assert result.out == (lab / "text").read_text()
    assert result.err == (lab / "explanation").read_text()
    result = lab.run("instep --replay r --dry-run=json", NO_SLURM).ok()
    assert result.out == (lab / "json").read_text()


def test_the_launch_runs_and_its_report_has_no_secret(lab):
    lab.app(OPEN_MPI, "report")
    result = lab.run("mpirun --report r -x A=hush -x B --report-bindings ./app", TWO_BY_TWO,
                     SHOW="A B", B="hush", UNRELATED="hush", SLURM_SITE_TOKEN="hush")
    assert result.on("n1 n1 n2 n2", quiet=False).column("A") == ["hush"] * 4
    text = (lab / "r").read_text()
    assert "hush" not in text and "UNRELATED" not in text
    assert json.loads(text)["outcome"][:2] == ["route native", "ranks n1:2 n2:2"]
    assert not lab.run("instep --replay r", NO_SLURM).ok(quiet=False).ranks


def test_no_secret_is_kept_from_a_script_a_file_or_a_refusal(lab):
    lab.app(OPEN_MPI, "report")
    lab.write(".openmpi/mca-params.conf", "rmaps_base_oversubscribe = 1\nsite_login = hush\n")
    lab.write("T=1/app", "#!/bin/sh\nhush\n", 0o755)
    lines = ["-n 8 ./app", "-genv=A hush -GENV B hush ./app", "bash -c './app -t hush'",
             "T=1/app hush", "'./app -t hush'", "--token hush ./app"]
    script = (f"mpirun --report {at}.json --dry-run {line}" for at, line in enumerate(lines))
    assert "replay" not in lab.run("\n".join(script), TWO_BY_TWO).err
    texts = [(lab / f"{at}.json").read_text() for at in range(len(lines))]
    assert [line for line, text in zip(lines, texts) if "hush" in text] == []
    assert json.loads(texts[0])["outcome"][1] == "ranks n1:4 n2:4"
    lab.run("mpirun --report r './app -t hush'", NO_SLURM).refused("hush", status=127)
    assert "hush" not in (lab / "r").read_text()


def test_a_report_says_when_it_withholds_what_the_plan_needs(lab):
    lab.app(OPEN_MPI, "report")
    result = lab.run("mpirun --report r --mca mca_base_env_list 'a b=hush' ./app", NO_SLURM)
    assert result.status == 125 and "its replay will differ" in result.err
    assert "hush" not in (lab / "r").read_text()


@table("line, status", {
    "by its grammar": ("--bogus ./app", 125),
    "by a file": ("-hostfile none ./app", 125),
    "by the plan": ("-n 8 ./app", 125),
    "by a missing program": ("./none", 127),
})
def test_a_line_that_is_refused(lab, line, status):
    lab.app(OPEN_MPI, "report")
    where = NO_SLURM if status == 127 else TWO_BY_TWO  # only this host's files are known in time
    refused = lab.run(f"mpirun --report r -x A=hush {line}", where).refused(status=status)
    forget_the_site(lab)
    again = lab.run("instep --replay r --dry-run=json", NO_SLURM).refused(status=status)
    assert again.err == refused.err and "hush" not in (lab / "r").read_text()


def test_a_job_that_cannot_be_read(lab):
    refused = lab.run("SLURM_TASKS_PER_NODE=x mpirun --report r true", salloc("-n1")).refused()
    assert lab.run("instep --replay r", NO_SLURM).refused().err == refused.err


@table("command, words", {
    "no file": ("instep --replay none", "there is no report none"),
    "a program": ("instep --replay /bin/true", "/bin/true is damaged, or is not a report"),
    "no end": ("instep --replay /dev/zero", "over the limit"),
    "a line of its own": ("instep --replay r -n 2 true", "takes its line from the report"),
    "nowhere to write": ("mpirun --report /proc/r -n 1 echo ran", "cannot write the report"),
})
def test_refusals(lab, command, words):
    lab.run(command, NO_SLURM).refused(words)
