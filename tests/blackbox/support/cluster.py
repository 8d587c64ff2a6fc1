"""Hosts in network namespaces, with a switch for each rail. Links are slower than the CPU."""

import contextlib
import subprocess

from .shell import SYSTEM_PATH, need_root, sh

SHAPER = "htb rate {0} ceil {0} burst {1} cburst {1} quantum 60000"
SETUP = """
    mkdir -p /run/netns; mount -t tmpfs none /run/netns
    for n in $(seq 0 {last}); do ip netns add node$n; ip -n node$n link set lo up; done
    for r in $(seq 0 {last_rail}); do
        ip link add switch$r type bridge; ip link set switch$r up
        for n in $(seq 0 {last}); do
            address=$(printf 02:00:00:00:%02x:%02x $r $n)
            ip link add port$r-$n type veth peer name eth$r address $address netns node$n
            ip link set port$r-$n master switch$r up
            ip -n node$n address add 10.5.$r.$((n + 1))/24 dev eth$r
            ip -n node$n link set eth$r up
            tc -n node$n qdisc add dev eth$r root handle 1: htb default 1
            tc -n node$n class add dev eth$r parent 1: classid 1:1 {shaper}
            # All namespaces share one table of learned neighbours, which 64 hosts would overflow.
            for o in $(seq 0 {last}); do
                printf 'neighbour add 10.5.%d.%d lladdr 02:00:00:00:%02x:%02x dev eth%d\\n' \\
                    $r $((o + 1)) $r $o $r
            done | ip -n node$n -batch -
        done
        until [ "$(ip link show master switch$r | grep -c 'state UP')" -gt {last} ]; do
            sleep 0.1
        done
    done
    echo ready; read -r _
"""


class Cluster:
    def __init__(self, project, hosts, holder, burst):
        self.project, self.hosts, self.burst = project, hosts, burst
        self.enter = ["nsenter", f"--target={holder}", "--net", "--mount", f"--wd={project.dir}"]
        self.errors = []

    def shell(self, script):
        sh(*self.enter, "sh", "-ec", script)

    def slow_down_sending(self, host, to="0.0.0.0/0", rate="30mbit", rail=0):
        rule = f"protocol ip parent 1: u32 match ip dst {to} flowid 1:2"
        shaper = SHAPER.format(rate, self.burst)
        self.shell(f"""
            tc -n node{host} class add dev eth{rail} parent 1: classid 1:2 {shaper}
            tc -n node{host} filter add dev eth{rail} {rule}
        """)

    def slow_down_receiving(self, host, rate="30mbit", rail=0):
        shaper = f"tbf rate {rate} burst {self.burst} latency 2s"
        self.shell(f"tc qdisc add dev port{rail}-{host} root {shaper}")

    def cut(self, a, b, rail=0):
        """Their frames go to an address that nobody has."""
        for host, other in [(a, b), (b, a)]:
            entry = f"10.5.{rail}.{other + 1} lladdr 02:00:00:00:99:99 dev eth{rail}"
            self.shell(f"ip -n node{host} neighbour replace {entry}")

    def start(self, host, *command, **env):
        inside = [*self.enter, "ip", "netns", "exec", f"node{host}", *map(str, command)]
        env = self.project.env | {"PRIMUSCOMM_HOST": f"node{host}"} | env
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(inside, env=env, **pipes)

    def finish(self, processes, code=0):
        results = [process.communicate(timeout=600) for process in processes]
        self.errors = [errors for _, errors in results]
        assert {process.returncode for process in processes} == {code}, results
        return results[0][0]

    def srun(self, *words, per_host=1, absent=(), code=0, **env):
        """Runs primusbuild with the variables that srun would set, and returns rank 0's output."""
        env |= dict.fromkeys(["SLURM_NTASKS", "SLURM_STEP_NUM_TASKS"], str(self.hosts * per_host))
        env |= {"SLURM_JOB_ID": "7"}
        env |= {"SLURM_JOB_NODELIST": f"node[0-{self.hosts - 1}]", "MASTER_ADDR": "10.5.0.1"}
        spread = f"{per_host}(x{self.hosts})"
        env |= {"SLURM_TASKS_PER_NODE": spread, "SLURM_STEP_TASKS_PER_NODE": spread}
        processes = [
            self.start(rank // per_host, self.project.tool, *words, SLURM_PROCID=str(rank), **env)
            for rank in range(self.hosts * per_host)
            if rank // per_host not in absent
        ]
        return self.finish(processes, code)


@contextlib.contextmanager
def run_cluster(project, hosts, rails=1, rate="300mbit", burst="128k"):
    need_root("make network interfaces")
    sh("tc", "-V")
    script = SETUP.format(last=hosts - 1, last_rail=rails - 1, shaper=SHAPER.format(rate, burst))
    command = ["unshare", "--net", "--mount", "sh", "-ec", script]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env={"PATH": SYSTEM_PATH}, **pipes) as holder:
        assert holder.stdout.readline() == b"ready\n"
        yield Cluster(project, hosts, holder.pid, burst)
