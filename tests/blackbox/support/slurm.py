"""A real Slurm cluster of two nodes, in a network namespace of its own."""

import contextlib
import subprocess
from pathlib import Path

from .project import ORDINARY_ID
from .shell import SYSTEM_PATH, need_root, program, sh, wait_until

CONFIG = """\
ClusterName=test
SlurmctldHost=localhost
SlurmUser=root
AuthInfo=socket={0}/munge.socket
StateSaveLocation={0}
SlurmctldPidFile={0}/controller.pid
SlurmdSpoolDir={0}/spool-%n
SlurmdPidFile={0}/%n.pid
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SchedulerParameters=batch_sched_delay=0
NodeName=gpu[09-10] NodeHostname=localhost NodeAddr=127.0.0.1 Port=[7009-7010] CPUs=2
PartitionName=all Nodes=ALL Default=YES State=UP
"""


@contextlib.contextmanager
def run_slurm(folder, settings=""):
    """Yields the words that run a command on the cluster's login node."""
    need_root("start Slurm")
    folder.mkdir()
    (folder / "slurm.conf").write_text(CONFIG.format(folder) + settings)
    (folder / "hosts").write_text("127.0.0.1 localhost\n10.1.0.2 gpu09\n10.1.0.10 gpu10\n")
    account = f"builder:x:{ORDINARY_ID}:{ORDINARY_ID}::/:/bin/sh\n"
    (folder / "passwd").write_text(Path("/etc/passwd").read_text() + account)
    sh("mungekey", "--create", "--keyfile", folder / "munge.key")
    script = f"""
        mount --bind hosts /etc/hosts
        mount --bind passwd /etc/passwd
        ip link add eth0 type veth peer name wire
        for name in lo eth0 wire; do ip link set $name up; done
        ip address add 10.1.0.2/24 dev eth0
        munged --force --socket $PWD/munge.socket --key-file $PWD/munge.key \\
            --pid-file $PWD/munge.pid --seed-file $PWD/munge.seed --log-file $PWD/munge.log
        for name in gpu09 gpu10; do {program("slurmd")} -D -N $name -f $PWD/slurm.conf & done
        {program("slurmctld")} -D &
        until [ "$(sinfo --noheader --format '%D %T')" = "2 idle" ]; do sleep 0.2; done
        touch ready; wait
    """
    config = f"SLURM_CONF={folder}/slurm.conf"
    with open(folder / "log", "w") as log:
        alone = ["unshare", "--net", "--mount", "--pid", "--mount-proc", "--kill-child"]
        process = subprocess.Popen(
            [*alone, "env", config, "sh", "-ec", script],
            cwd=folder,
            env={"PATH": SYSTEM_PATH},
            stdout=log,
            stderr=log,
        )
    try:
        wait_until(lambda: (folder / "ready").exists() or process.poll(), "Slurm is up")
        assert process.poll() is None, (folder / "log").read_text()
        spaces = f"/proc/{process.pid}/ns"
        yield ["nsenter", f"--net={spaces}/net", "env", config]
    finally:
        process.kill()
        process.wait()
