"""Clusters that are set up otherwise than the usual one, for several tests."""

import signal

from .cluster import wait_until
from .lab import salloc
from .libraries import MPICH
from .routes import HOLD

TWO_TYPES_AND_SCRATCH = """mkdir dev
    for i in 0 1 2 3; do ln -s /dev/null dev/nvidia$i; done
    echo "Name=gpu Type=a File=$PWD/dev/nvidia[0-1]
          Name=gpu Type=v File=$PWD/dev/nvidia[2-3]
          Name=tmp Count=10 Flags=CountOnly" >gres.conf
    sed -i 's/RealMemory/Gres=gpu:a:2,gpu:v:2,tmp:10 &/' slurm.conf
    echo GresTypes=gpu,tmp >>slurm.conf"""
# Files that Slurm takes for the kernel's, for each CPU.
FREQUENCIES = """for cpu in /sys/devices/system/cpu/cpu[0-9]*; do
        copy=/run/lab/${cpu##*/}
        mkdir -p $copy/cpufreq && cp -rL $cpu/topology $copy && cd $copy/cpufreq
        echo userspace performance >scaling_available_governors
        echo 2000000 1000000 >scaling_available_frequencies
        echo userspace >scaling_governor
        for name in cur_freq min_freq max_freq setspeed; do echo 2000000 >scaling_$name; done
        mount --bind $copy $cpu
    done"""


def launch_after_restart(boot, command):
    """Returns once Slurm has refused it, since n2 has not called the new controller."""
    lab = boot(nodes=2)
    lab.reusable = False
    lab.app(MPICH, "report")
    launch = lab.start(f"{HOLD}; INSTEP_DEBUG=1 {command}", salloc("-N2 -n2"))
    assert launch.job
    controller = lab.cluster.daemon("slurmctld")
    lab.cluster.signal(controller, signal.SIGTERM)
    wait_until(lambda: not lab.cluster.process(controller), "the controller's end")
    lab.cluster.signal(lab.cluster.daemon("slurmd-n2"), signal.SIGSTOP)
    lab.cluster.admin("slurmctld")
    (lab / "release").touch()
    launch.until_error("trying again")
    return launch
