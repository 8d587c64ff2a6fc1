import json
import re

import pytest
from support.shell import need_root

# On a busy machine, only shaped links have a speed that can be relied on.
LENIENT = "--slow-below=0.02"


def check(cluster, *flags, **options):
    report = json.loads(cluster.srun("comm", "check", "--json", "--bytes=4M", *flags, **options))
    found = {(one["kind"], one["host"], one.get("peer_host")) for one in report["suspects"]}
    return report, found


def test_local_ranks_measure_each_direction_of_each_pair(project):
    report = json.loads(project.call("comm", "check", "-n", "5", "--json", "--bytes=1M", LENIENT))
    assert (report["ranks"], report["suspects"]) == (5, [])
    ways = [(pair["from"], pair["to"]) for pair in report["pairs"] if pair["gbps"] > 0]
    assert ways == [(a, b) for a in range(5) for b in range(5) if a != b]
    assert "1 of 1 ranks" in project.call("comm", "check", "-n1")
    assert "1 rank to a cell" in project.call(
        "comm", "check", "-n13", "--bytes=64K", "--slow-below=1e-6"
    )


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


def test_a_dead_link_fails_in_time_and_names_both_ends(new_cluster):
    cluster = new_cluster(4)
    cluster.cut(1, 3)
    (suspect,) = json.loads(cluster.srun("comm", "check", "--json", "--timeout=5", code=1))[
        "suspects"
    ]
    assert re.search(
        "(node1 and .* node3|node3 and .* node1) wait for each other", suspect["detail"]
    )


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
    assert check(new_cluster(2), "--min-gbps=1", code=1)[1]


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
    assert cluster.srun(*job, PRIMUSBUILD_COMM_CHECK="1") == "started\n"
    cluster.slow_down_sending(2)
    assert cluster.srun(*job, PRIMUSBUILD_COMM_CHECK="1", code=1) == ""
    assert "--exclude=node2" in cluster.errors[0]
    assert all("85-comm-check.yaml: error: on " in said for said in cluster.errors)


def test_a_small_shm_gives_the_bytes_that_are_needed(project):
    need_root("mount a tmpfs")
    script = 'mount -t tmpfs -o size=$SIZE shm /dev/shm; "$@"; ls /dev/shm'
    project.launcher = ["unshare", "--mount", "sh", "-c", script, "sh"]
    project.env["SIZE"] = "1m"
    assert project.call("comm", "bench", "-n4", "-e1M") == ""
    needed = re.findall(
        r"4 ranks need (\d+) bytes in /dev/shm, which has 1048576 free", project.stderr
    )
    assert len(needed) == 4
    project.env["SIZE"] = needed[0]
    assert (
        project.call("comm", "bench", "-n4", "-e1M", "--iters=1")
        .splitlines()[-1]
        .startswith("# Avg")
    )


@pytest.mark.parametrize(
    ("words", "bus_factor"),
    [
        ("all_reduce -d bf16 -o avg", 4 / 3),
        ("reduce_scatter -d int8 -o max", 2 / 3),
        ("reduce -d half -o prod", 1),
        ("allgather", 2 / 3),
        ("alltoall -d int64", 2 / 3),
        ("broadcast", 1),
        ("sendrecv", 1),
    ],
)
def test_bench_prints_the_columns_of_nccl_tests(project, words, bus_factor):
    text = project.call("comm", "bench", *words.split(), "-n3", "-b24", "-e1M", "-f32", "--iters=2")
    assert re.search(r"size +count +type +redop +root( +time +algbw +busbw +#wrong){2}", text)
    rows = [line.split() for line in text.splitlines() if not line.startswith("#")]
    assert [int(row[0]) for row in rows] == [24, 768, 24576, 786432]
    assert {row[8] for row in rows} == {"0"}
    time, rate, bus = map(float, rows[-1][5:8])
    assert (rate, bus) == pytest.approx((786.432 / time, rate * bus_factor), abs=0.02)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("check", "start it with srun, torchrun or mpirun"),
        ("check -n 0", "--ranks takes N"),
        ("check --gpu", 'cannot use "--gpu"'),
        ("bench -n1 -e 4Q", "--maxbytes takes SIZE"),
        ("bench scan -n1", "none of allreduce"),
        ("chek", "unknown verb"),
    ],
)
def test_a_wrong_call_says_what_is_wrong(project, words, message):
    project.call("comm", *words.split(), code=2)
    assert message in project.stderr
