"""A real Slurm cluster, in a network namespace of its own."""

import contextlib
import subprocess
from pathlib import Path

from .project import ORDINARY_ID
from .shell import SYSTEM_PATH, need_root, program, sh, wait_until

CONFIG = """\
ClusterName=test
SlurmctldHost=localhost({1})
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
{2}
PartitionName=all Nodes=ALL Default=YES State=UP
"""


def run_slurm(folder, settings=""):
    """Two nodes on one host. Yields the words that run a command on the login node."""
    nodes = "NodeName=gpu[09-10] NodeHostname=localhost NodeAddr=127.0.0.1 Port=[7009-7010] CPUs=2"
    network = """
        ip link add eth0 type veth peer name wire
        for name in lo eth0 wire; do ip link set $name up; done
        ip address add 10.1.0.2/24 dev eth0
    """
    config = CONFIG.format(folder, "127.0.0.1", nodes) + settings
    addresses = {"gpu09": "10.1.0.2", "gpu10": "10.1.0.10"}
    return run_daemons(folder, config, addresses, ["unshare", "--net"], network, "")


def run_slurm_on(cluster, folder):
    """The same on the hosts of a support.cluster, with the login node on its first switch."""
    addresses = {f"node{number}": f"10.5.0.{number + 1}" for number in range(cluster.hosts)}
    nodes = "\n".join(f"NodeName={name} NodeAddr={one} CPUs=2" for name, one in addresses.items())
    network = """
        ip link set lo up; ip address add 10.5.0.254/24 dev switch0
        mkdir cgroup; mount --rbind /sys/fs/cgroup cgroup
    """
    # `ip netns exec` mounts a /sys of its own, in which slurmd would miss the control groups.
    become_node = 'hostname $0; mount --rbind cgroup /sys/fs/cgroup; exec "$@"'
    on_node = f"ip netns exec $name unshare --uts sh -c '{become_node}' $name"
    config = CONFIG.format(folder, "10.5.0.254", nodes)
    return run_daemons(folder, config, addresses, [*cluster.enter, "unshare"], network, on_node)


@contextlib.contextmanager
def run_daemons(folder, config, addresses, unshare, network, on_node):
    need_root("start Slurm")
    folder.mkdir()
    (folder / "slurm.conf").write_text(config)
    hosts = [f"{address} {name}\n" for name, address in addresses.items()]
    (folder / "hosts").write_text("".join(["127.0.0.1 localhost\n", *hosts]))
    account = f"builder:x:{ORDINARY_ID}:{ORDINARY_ID}::/:/bin/sh\n"
    (folder / "passwd").write_text(Path("/etc/passwd").read_text() + account)
    sh("mungekey", "--create", "--keyfile", folder / "munge.key")
    script = f"""
        cd {folder}
        mount --bind hosts /etc/hosts
        mount --bind passwd /etc/passwd
        {network}
        munged --force --socket $PWD/munge.socket --key-file $PWD/munge.key \\
            --pid-file $PWD/munge.pid --seed-file $PWD/munge.seed --log-file $PWD/munge.log
        for name in {" ".join(addresses)}; do
            {on_node} {program("slurmd")} -D -N $name -f $PWD/slurm.conf &
        done
        {program("slurmctld")} -D &
        until [ "$(sinfo --noheader --format '%D %T')" = "{len(addresses)} idle" ]; do
            sleep 0.2
        done
        touch ready; wait
    """
    variable = f"SLURM_CONF={folder}/slurm.conf"
    with open(folder / "log", "w") as log:
        alone = [*unshare, "--mount", "--pid", "--mount-proc", "--kill-child"]
        process = subprocess.Popen(
            [*alone, "env", variable, "sh", "-ec", script],
            cwd=folder,
            env={"PATH": SYSTEM_PATH},
            stdout=log,
            stderr=log,
        )
    try:
        wait_until(lambda: (folder / "ready").exists() or process.poll(), "Slurm is up")
        assert process.poll() is None, (folder / "log").read_text()
        spaces = f"/proc/{process.pid}/ns"
        yield ["nsenter", f"--net={spaces}/net", "env", variable]
    finally:
        process.kill()
        process.wait()
