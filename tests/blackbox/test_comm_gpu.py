"""Ranks as processes with fake GPUs, in network namespaces. lib/comm/tests has them as threads."""

import re
from pathlib import Path

import pytest

TOP = Path(__file__).parents[2]


def run_ranks(cluster, program, hosts, *words, **env):
    env |= {"WORLD_SIZE": str(len(hosts)), "MASTER_ADDR": "10.5.0.1", "PRIMUSCOMM_TIMEOUT": "120"}
    ranks = [
        cluster.start(host, program, *words, RANK=str(rank), **env)
        for rank, host in enumerate(hosts)
    ]
    said = cluster.finish(ranks)
    assert not any(cluster.errors)
    return said


def test_a_captured_layer_is_replayed_across_two_hosts(new_cluster, fake_gpu):
    said = run_ranks(new_cluster(2), fake_gpu, [0, 0, 1], "--replays=1000", "experts")
    assert said == "ok: 3 ranks on Fake HIP GPU 0, the last through tcp/eth0\n"


@pytest.mark.parametrize(("hosts", "direct"), [([0, 0, 0], "0"), ([0, 1, 0, 2, 1], "1")])
def test_any_spread_of_ranks_gives_the_same_bits(new_cluster, fake_gpu, hosts, direct):
    words = ["--replays=3", "collectives", "experts"]
    said = run_ranks(new_cluster(3), fake_gpu, hosts, *words, PRIMUSCOMM_GPU_DIRECT=direct)
    assert said.startswith(f"ok: {len(hosts)} ranks")


def test_the_manual_lists_every_setting():
    known = re.findall(r"X\((\w+)\) *\\?$", (TOP / "lib/comm/src/settings.h").read_text(), re.M)
    listed = re.findall(
        r"^\| `PRIMUSCOMM_(\w+)`", (TOP / "docs/reference/comm.md").read_text(), re.M
    )
    assert sorted(listed) == sorted(set(known) - {"X"})
