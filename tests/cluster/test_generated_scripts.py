"""Generated scripts give the same result under instep as under the library's own launcher.

The differences that are meant are those of docs/differences.md. ./run differential runs many.
"""

import os
import re
import signal

import pytest

from rig import NO_SLURM, SOURCE
from rig.libraries import INSTALLED
from rig.scripts import HUNG, Script, differing


def pytest_generate_tests(metafunc):
    if "seed" in metafunc.fixturenames:
        seed = metafunc.config.getoption("sample")
        count = int(os.environ.get("INSTEP_TEST_SCRIPTS", 8))
        metafunc.parametrize("seed", [f"{seed}-{number}" for number in range(count)])


def named(aspects, *fields):
    return {aspect for aspect in aspects if aspect.partition(" of ")[0] in fields}


def status(script, theirs, ours):
    how, number = script.ending.split()[1:]
    # A wrapper that is the rank's parent turns a signal into a status.
    first = {128 + signal.Signals[f"SIG{script.signal}"], 128 + signal.SIGTERM} if script.signal \
        else {128 + int(number), int(number)} if how == "raise" else {int(number) or 1}
    # Hydra may return 0 when the signal that it passed on has killed the ranks.
    failed = theirs["status"] != 0 or script.signal and not theirs["finished"]
    return {"status"} if failed and theirs["status"] != HUNG and ours["status"] in first else set()


def hang(script, theirs, ours):
    return set(theirs) if theirs["status"] == HUNG and script.who != "none" else set()


def early_exit(script, theirs, ours):
    all_leave = script.who == "all" and script.library.family != "openmpi"
    applies = script.ending.endswith("exit 0") and ours["status"] in {1, 0 if all_leave else 1}
    return {"status"} if applies and not theirs["finished"] else set()


def ran_to_its_end(script, ours):
    return ours["status"] == 0 and len(ours["finished"]) == script.ranks


def checkpoint(script, theirs, ours):
    applies = script.library.family == "openmpi" and script.signal in ("TERM", "INT")
    return {"status", "finished"} if applies and ran_to_its_end(script, ours) else set()


def lost_signal(script, theirs, ours):
    applies = script.signal == "USR2" or script.library.name == "ompi5"
    once = {f"{signal.Signals[f'SIG{script.signal}']:02}\n"} if script.signal else None
    return {"status", "finished", "caught"} if applies and ran_to_its_end(script, ours) \
        and set(ours["caught"].values()) == once else set()


def spared(script, theirs, ours):
    applies = script.library.family != "openmpi" and theirs["status"] and ours["status"]
    return {"finished"} if applies and set(ours["finished"]) > set(theirs["finished"]) else set()


def output(script, theirs, ours):
    was_ended = script.signal or len(theirs["finished"]) < script.ranks
    return {name for name in ("out", "err")
            if was_ended and set(ours.get(name, [])) > set(theirs.get(name, []))}


def job_counts(script, theirs, ours):
    return {aspect for name, count in zip(("SLURM_NTASKS", "SLURM_NNODES"), ours["counts"])
            for aspect in named(ours, name) if str(ours[aspect]) == count}


def inheritance(script, theirs, ours):
    lost = {"nice": ("0", "2"), "policies": ("0,0,0",), "tree": ("host",)}
    return {aspect for name, values in lost.items() for aspect in named(theirs, name)
            if script.where != NO_SLURM and theirs[aspect] in values}


def mounts(script, theirs, ours):
    return named(ours, "tree") if "mount namespace of its own" in ours["messages"] else set()


# For each row of the document, the aspects that it explains.
MEANT = {"status": status, "hang": hang, "early_exit": early_exit, "checkpoint": checkpoint,
         "signal": lost_signal, "spared": spared, "output": output, "job_counts": job_counts,
         "inheritance": inheritance, "mounts": mounts}


@pytest.mark.timeout(120)
def test_the_same_result(boot, seed, record_property):
    script = Script.drawn(seed, INSTALLED)
    seen = []
    for launcher in (script.library.launcher, "mpirun"):
        lab = boot(ordinary_user=True)
        seen.append(script.observe(lab, launcher))
        lab.close()
    theirs, ours = seen
    aspects = differing(theirs, ours)
    record_property("library", script.library)
    for name, explains in MEANT.items():
        if explained := aspects & explains(script, theirs, ours):
            record_property("difference", name)
            aspects -= explained
    assert not aspects and ours["status"] != HUNG, "\n".join([
        f"{script.library}, {script.where.kind} {script.where.options}", script.text("mpirun"),
        *(f"{aspect}: {theirs[aspect]} under its launcher, {ours[aspect]} under instep"
          for aspect in sorted(aspects)), ours["messages"]])


def test_the_document_has_each_difference():
    document = (SOURCE / "docs/differences.md").read_text()
    assert re.findall(r"^\| `(\w+)`", document, re.M) == list(MEANT)
