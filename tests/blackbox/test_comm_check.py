"""`comm check` on hosts in network namespaces. lib/comm/tests has its schedule on models."""

import json
import random
import re
from textwrap import dedent

import pytest
from prometheus_client.parser import text_string_to_metric_families
from support.shell import sh, wait_until
from support.slurm import run_slurm

# On a busy machine, only shaped links have a speed that can be relied on.
LENIENT = "--slow-below=0.02"


def check(cluster, *flags, **options):
    report = json.loads(cluster.srun("comm", "check", "--json", "--bytes=4M", *flags, **options))
    found = {(one["kind"], one["host"], one.get("peer_host")) for one in report["suspects"]}
    return report, found


def devices(report):
    return {(one["kind"], one["host"], one["device"]) for one in report["suspects"]}


def test_local_ranks_measure_each_direction_of_each_pair(project):
    report = json.loads(project.call("comm", "check", "-n", "5", "--json", "--bytes=1M", LENIENT))
    assert (report["ranks"], report["suspects"]) == (5, [])
    ways = [(pair["from"], pair["to"]) for pair in report["pairs"] if pair["gbps"] > 0]
    assert ways == [(a, b) for a in range(5) for b in range(5) if a != b]
    alone = json.loads(project.call("comm", "check", "-n1", "--json"))
    assert (alone["ranks"], alone["pairs"], alone["suspects"]) == (1, [], [])
    text = project.call("comm", "check", "-n13", "--bytes=64K", "--slow-below=1e-6")
    heat_map = re.findall(r"^ +\d+ .{15} ([ .+]{13})$", text, re.MULTILINE)
    assert [row.replace("+", ".") for row in heat_map] == [
        "." * rank + " " + "." * (12 - rank) for rank in range(13)
    ]


def test_a_healthy_cluster_raises_no_alarm(new_cluster):
    report, found = check(new_cluster(4))
    assert not found
    assert {pair["transport"] for pair in report["pairs"]} == {"tcp/eth0"}
    assert all(pair["gbps"] < 0.4 for pair in report["pairs"])


def test_a_slow_sender_is_named(new_cluster):
    cluster = new_cluster(4)
    cluster.slow_down_sending(2)
    text = cluster.srun("comm", "check", code=1)
    assert "between hosts: UCX over tcp/eth0" in text
    assert re.findall(r"^  (\w+): rank (\d)", text, re.MULTILINE) == [("sender", "2")]
    assert re.search(r"2 node2 +0.0\d! +0.0\d! +- +0.0\d!", text)
    assert text.endswith("\n--exclude=node2\n")


def test_a_slow_receiver_is_named_among_three(new_cluster):
    cluster = new_cluster(3)
    cluster.slow_down_receiving(0)
    assert check(cluster, code=1)[1] == {("receiver", "node0", None)}


def test_a_host_that_is_slow_both_ways_is_excluded_alone(new_cluster):
    cluster = new_cluster(3)
    cluster.slow_down_receiving(1)
    cluster.slow_down_sending(1)
    report, found = check(cluster, "--slow-below=0.25", per_host=2, code=1)
    assert {one for one in found if one[1] != one[2]} == {
        ("receiver", "node1", None),
        ("sender", "node1", None),
    }


def test_ranks_that_share_a_nic_do_not_hide_that_it_is_slow(new_cluster):
    cluster = new_cluster(3)
    cluster.slow_down_sending(2, rate="80mbit")
    report, found = check(cluster, "--bytes=1M", per_host=4, code=1)
    assert ("sender", "node2", None) in found
    assert "node2" in report["exclude"]


def test_a_dead_link_is_a_hole_in_the_map(new_cluster):
    cluster = new_cluster(4)
    cluster.cut(1, 3)
    text = cluster.srun("comm", "check", "--timeout=20", "--bytes=1M", code=1)
    assert re.search(r"1 node1 +0.\d+ +- +0.\d+ +x \n", text)
    assert re.search(r"3 node3 +0.\d+ +x +0.\d+ +- \n", text)
    assert "link: rank 1 on node1 to rank 3 on node3: it passes no data" in text
    assert text.endswith("\n--exclude=node1\n")


def test_each_selected_rail_is_measured_by_itself(new_cluster):
    cluster = new_cluster(3, rails=3)
    cluster.slow_down_sending(2, rail=1)
    cluster.slow_down_receiving(0, rail=2)
    for selection, rails, wanted in [
        ("eth", 3, {("sender", "node2", "eth1"), ("receiver", "node0", "eth2")}),
        ("^lo,eth2", 2, {("sender", "node2", "eth1")}),
        ("=eth0,eth", 1, set()),
    ]:
        report, _ = check(
            cluster, "--bytes=1M", NCCL_SOCKET_IFNAME=selection, code=int(bool(wanted))
        )
        assert devices(report) == wanted
        assert {(pair["rail"], pair["transport"]) for pair in report["pairs"]} == {
            (f"eth{rail}", f"tcp/eth{rail}") for rail in range(rails)
        }


def test_a_rail_that_is_down_or_slow_everywhere_is_named(new_cluster):
    cluster = new_cluster(3, rails=3)
    cluster.shell("ip link set port1-1 down")
    cluster.shell("while ip -n node1 link show eth1 | grep -q 'state UP'; do sleep 0.1; done")
    for host in range(3):
        cluster.slow_down_sending(host, rail=2)
    report, _ = check(cluster, "--bytes=1M", NCCL_SOCKET_IFNAME="eth", code=1)
    assert devices(report) == {("rail", "node1", "eth1"), ("rail", "", "eth2")}
    assert report["exclude"] == ["node1"]


def test_a_variable_that_selects_nothing_is_named_and_blames_no_host(new_cluster):
    report, _ = check(new_cluster(2), NCCL_SOCKET_IFNAME="ib0", code=1)
    assert "NCCL_SOCKET_IFNAME=ib0 selects no interface" in report["suspects"][0]["detail"]
    assert report["exclude"] == []


def test_nccl_ib_hca_selects_the_rdma_rails(new_cluster, project):
    """No UCX can use these modelled ports, so the check must fail, and not fall back to TCP."""
    for name, state in [
        ("mlx5_1", "4: ACTIVE"),
        ("mlx5_10", "4: ACTIVE"),
        ("mlx5_11", "1: DOWN"),
        ("mlx5_2", "4: ACTIVE"),
    ]:
        project.write(f"ports/{name}/ports/1/state", f"{state}\n")
    script = f"""
        mkdir -p class$RANK/net dev$RANK/infiniband dev$RANK/shm; cp -r ports class$RANK/infiniband
        mount --bind class$RANK /sys/class; mount --bind dev$RANK /dev
        exec {project.tool} comm check --json --timeout=20
    """
    cluster = new_cluster(2)
    for selection, rails in [
        ("mlx5_1", ["mlx5_1:1", "mlx5_10:1"]),
        ("^=mlx5_1:1", ["mlx5_2:1", "mlx5_10:1"]),
    ]:
        env = {"WORLD_SIZE": "2", "MASTER_ADDR": "10.5.0.1", "NCCL_IB_HCA": selection}
        ranks = [cluster.start(rank, "sh", "-ec", script, RANK=str(rank), **env) for rank in (0, 1)]
        report = json.loads(cluster.finish(ranks, code=1))
        assert [rail["name"] for rail in report["rails"]] == rails
        assert {one["device"] for one in report["suspects"]} == set(rails)


def start_ranks(cluster, *flags, **env_by_rank):
    env = {"WORLD_SIZE": str(cluster.hosts), "MASTER_ADDR": "10.5.0.1"}
    words = [cluster.project.tool, "comm", "check", "--json", *flags]
    return [
        cluster.start(
            rank,
            *words,
            RANK=str(rank),
            **env,
            **{name: values[rank] for name, values in env_by_rank.items()},
        )
        for rank in range(cluster.hosts)
    ]


def test_a_rank_that_dies_is_named_and_the_rest_are_measured(new_cluster):
    cluster = new_cluster(4, rate="20mbit")
    ranks = start_ranks(cluster, "--timeout=20")
    received = [
        *cluster.enter,
        "ip",
        "netns",
        "exec",
        "node2",
        "cat",
        "/sys/class/net/eth0/statistics/rx_bytes",
    ]
    wait_until(lambda: int(sh(*received)) > 100_000, "rank 2 is measuring")
    ranks[2].kill()
    ranks.pop(2).communicate()
    report = json.loads(cluster.finish(ranks, code=1))
    assert (devices(report), report["exclude"]) == ({("absent", "node2", "")}, ["node2"])
    measured = {(pair["from"], pair["to"]) for pair in report["pairs"]}
    assert measured >= {(a, b) for a in (0, 1, 3) for b in (0, 1, 3) if a != b}


def test_another_inventory_is_named(new_cluster):
    cluster = new_cluster(3)
    good = "gpus=8\r\nports=4 x 400 Gb/s\r\npeermem=loaded"
    ranks = start_ranks(
        cluster, "--bytes=1M", PRIMUSCOMM_INVENTORY=["gpus=7\nports=4 x 400 Gb/s\n", good, good]
    )
    suspects = json.loads(cluster.finish(ranks, code=1))["suspects"]
    assert [(one["kind"], one["host"], one["detail"]) for one in suspects] == [
        ("inventory", "node0", "its gpus is 7, and that of 2 others is 8"),
        ("inventory", "node0", "its peermem is missing, and that of 2 others is loaded"),
    ]


# An emulated GPU has no steady speed. A planted delay is far beyond what these flags let pass.
ON_FAKE_GPUS = ["--bytes=1K", "--slow-below=0.02"]


@pytest.mark.parametrize(
    ("fault", "device", "detail"),
    [
        ("slow copy 2 2", "0000:1c:00.0", r"GPU 2 reaches \S+ GB/s in copies within its memory"),
        ("slow copy -1 0", "0000:1a:00.0", r"GPU 0 reaches \S+ GB/s in copies from the host"),
        ("slow copy 1 3", "0000:1b:00.0", r"GPU 1 reaches .* copies to GPU 3 \(0000:1d:00.0\),"),
        (
            "lost copy [012] 3",
            "0000:1d:00.0",
            "GPU 3 gives wrong data in copies from GPU 0 .* 2 more",
        ),
        ("lost copy 1 1", "0000:1b:00.0", "GPU 1 gives wrong data in copies within its memory"),
        ("lost kernel 3 3", "0000:1d:00.0", "GPU 3 gives wrong data in arithmetic"),
    ],
)
def test_a_bad_gpu_is_named(project, fake_gpu, fault, device, detail):
    project.env |= {"FAKE_HIP_GPUS": "4", "FAKE_FAULT": fault, "PRIMUSCOMM_HOST": "node7"}
    project.env["FAKE_ONE_MODEL"] = "1"
    report = json.loads(project.call("comm", "check", "-n1", "--json", *ON_FAKE_GPUS, code=1))
    (suspect,) = report["suspects"]
    assert (suspect["kind"], suspect["host"], suspect["device"]) == ("gpu", "node7", device)
    assert re.search(detail, suspect["detail"])


def test_ranks_that_see_the_same_gpus_test_them_once(project, fake_gpu):
    project.env["FAKE_HIP_GPUS"] = "3"
    words = ["comm", "check", "-n3", "--bytes=1K", "--slow-below=1e-6"]
    gpus = json.loads(project.call(*words, "--json"))["gpus"]
    assert [(gpu["rank"], gpu["number"]) for gpu in gpus] == [(0, 0), (0, 1), (0, 2)]
    assert [[speed > 0 for speed in gpu["to_peers"]] for gpu in gpus] == [
        [peer != gpu for peer in range(3)] for gpu in range(3)
    ]
    assert "3 GPUs tested, and 6 copies between them" in project.call(*words).splitlines()


def test_each_node_keeps_its_results_and_a_host_without_its_gpus_is_named(
    new_cluster, project, fake_gpu
):
    cluster = new_cluster(3)
    flags = ["--results=kept", "--bytes=64K", "--slow-below=1e-6"]
    cluster.finish(start_ranks(cluster, *flags, FAKE_HIP_GPUS=["2", "0", "2"]), code=1)
    kept = project.dir / "kept"
    assert sorted(path.name for path in kept.iterdir()) == [
        f"node{host}.check.{kind}" for host in range(3) for kind in ("json", "prom")
    ]
    bad, good = (json.loads((kept / f"node{host}.check.json").read_text()) for host in (1, 2))
    assert (devices(bad), bad["exclude"], good["suspects"]) == (
        {("gpu", "node1", "")},
        ["node1"],
        [],
    )
    assert len(good["pairs"]) == 4
    assert [gpu["device"] for gpu in good["gpus"]] == ["0000:1a:00.0", "0000:1b:00.0"]
    samples = {}
    for host in (1, 2):
        for family in text_string_to_metric_families((kept / f"node{host}.check.prom").read_text()):
            for one in family.samples:
                key = (one.name.removeprefix("primusbuild_check_"), *one.labels.values())
                assert key not in samples
                samples[key] = one.value
    assert (samples["excluded", "node1"], samples["excluded", "node2"]) == (1, 0)
    assert samples["suspects", "node1", "gpu"] == 1
    sent = max(pair["gbps"] for pair in good["pairs"] if pair["from_host"] == "node2")
    assert samples["rail_bytes_per_second", "node2", "any", "send"] == pytest.approx(
        sent * 1e9 / 8, rel=0.01
    )
    assert ("gpu_bytes_per_second", "node2", "0000:1a:00.0", "to_peer", "0000:1b:00.0") in samples


def test_the_sbatch_wrapper_requeues_the_job_without_its_bad_node(
    project, scratch, servers, fake_gpu
):
    enter = servers.enter_context(run_slurm(scratch / "slurm"))
    stand_in = project.write(
        "bin/primusbuild",
        dedent(f"""\
        #!/bin/sh
        [ $SLURMD_NODENAME != gpu09 ] || export FAKE_FAULT="lost kernel *"
        [ "$1" != comm ] || set -- "$@" --bytes=1K
        exec {project.tool} "$@"
        """),
    )
    stand_in.chmod(0o755)
    project.write(
        "job.py",
        dedent("""\
        #!/usr/bin/python3
        #SBATCH --output=said --job-name=mine

        import os, sys
        node, name = os.environ["SLURMD_NODENAME"], os.environ["SLURM_JOB_NAME"]
        print("trained on", node, name, sys.argv[1:])
        """),
    )
    env = project.env | {"PATH": f"{stand_in.parent}:{project.env['PATH']}"}
    wrapper = project.tool.parent / "primusbuild-sbatch"
    sh(*enter, wrapper, "--nodes", "1", "job.py", "a b", "$c", env=env, cwd=project.dir)
    # Slurm holds a requeued job back for two minutes.
    pending = [*enter, "squeue", "--noheader", "--states=pending", "--format=%r %x"]
    wait_until(lambda: sh(*pending).split() == ["BeginTime", "gpu09"], "the job is requeued")
    sh(*enter, "scontrol", "update", "JobId=1", "StartTime=now")
    wait_until(lambda: not sh(*enter, "squeue", "--noheader"), "the job has ended")
    said = (project.dir / "said").read_text()
    assert re.search(
        r"gpu: rank 0 on gpu09 .*requeueing job 1 without gpu09\n.*No suspects.\n"
        r"trained on gpu10 mine \['a b', '\$c'\]\n$",
        said,
        re.DOTALL,
    ), said
    assert said.count("trained") == 1


@pytest.mark.extended
@pytest.mark.parametrize("seed", range(20))
def test_planted_faults_among_64_hosts_are_found_and_none_invented(new_cluster, seed):
    cluster = new_cluster(64, rails=2, rate="20mbit", burst="16k")
    chance = random.Random(seed)
    a, b = chance.sample(range(64), 2)
    rail, slow = chance.randrange(2), "3mbit"
    device, wanted = f"eth{rail}", set()
    kind = ["rail", "direction", "link", "two hosts", "healthy"][seed % 5]
    if kind in ("rail", "two hosts"):
        cluster.slow_down_sending(a, rate=slow, rail=rail)
        wanted.add(("sender", f"node{a}", device))
    if kind != "link" and kind != "healthy":
        host = b if kind == "two hosts" else a
        cluster.slow_down_receiving(host, rate=slow, rail=rail)
        wanted.add(("receiver", f"node{host}", device))
    if kind == "link":
        cluster.slow_down_sending(a, to=f"10.5.{rail}.{(a + 1) % 64 + 1}", rate=slow, rail=rail)
        wanted.add(("link", f"node{a}", device))
    report, _ = check(cluster, NCCL_SOCKET_IFNAME="eth", code=int(bool(wanted)))
    assert devices(report) == wanted
    assert report["rounds"] < 63


def test_a_bad_link_blames_neither_host(new_cluster):
    cluster = new_cluster(4)
    cluster.slow_down_sending(1, to="10.5.0.4")
    report, found = check(cluster, code=1)
    assert (found, report["exclude"]) == ({("link", "node1", "node3")}, ["node1"])


def test_an_absent_host_is_named_and_the_rest_are_measured(new_cluster):
    report, found = check(new_cluster(4), "--timeout=8", absent=[1], code=1)
    assert (found, report["exclude"]) == ({("absent", "node1", None)}, ["node1"])
    assert {pair["from"] for pair in report["pairs"]} == {0, 2, 3}


def test_a_floor_catches_a_cluster_that_is_slow_everywhere(new_cluster):
    _, found = check(new_cluster(2), "--min-gbps=1", code=1)
    assert found == {("link", "node0", "node1"), ("link", "node1", "node0")}


def test_another_driver_is_named(new_cluster, project):
    cluster = new_cluster(3)
    processes = []
    for rank, version in enumerate(["580.65", "570.86", "580.65"]):
        project.write(f"modules{rank}/nvidia/version", f"{version}\n")
        script = f"mount --bind modules{rank} /sys/module; exec {project.tool} comm check"
        env = {"RANK": str(rank), "WORLD_SIZE": "3", "MASTER_ADDR": "10.5.0.1"}
        processes.append(cluster.start(rank, "sh", "-ec", script, **env))
    text = cluster.finish(processes, code=1)
    assert (
        "rank 1 on node1: its driver is nvidia 570.86, and that of 2 others is nvidia 580.65"
        in text
    )


def test_the_hook_starts_the_job_only_on_a_healthy_cluster(new_cluster, hooks):
    cluster = new_cluster(3)
    job = hooks.words("--", "echo", "started")
    env = {"PRIMUSBUILD_COMM_CHECK": "1", "NCCL_SOCKET_IFNAME": "eth0"}
    assert cluster.srun(*job, **env) == "started\n"
    cluster.slow_down_sending(2)
    assert cluster.srun(*job, **env, code=1) == ""
    assert "--exclude=node2" in cluster.errors[0]
    assert all("85-comm-check.yaml: error: on " in said for said in cluster.errors)
