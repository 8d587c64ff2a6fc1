import re
import signal

import pytest
from support.shell import need_root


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


STOPPED = """
    ip link set lo up; mount -t tmpfs shm /dev/shm
    "$@" >/dev/null & launcher=$!
    ranks() { cat /proc/$launcher/task/$launcher/children; }
    until [ "$(ranks | wc -w)" = 3 ] && rank=$(ranks | cut -d" " -f2) &&
        grep -q "primuscomm-.*deleted" /proc/$rank/maps; do sleep 0.05; done
    kill -STOP $rank; $CANCEL
    wait $launcher; echo $?; ls /dev/shm; [ ! -e /proc/$rank ]
"""


@pytest.mark.parametrize(
    ("cancel", "code"), [("", 1), ("eval kill $launcher", 128 + signal.SIGTERM)]
)
def test_a_stopped_rank_does_not_outlive_the_others(project, cancel, code):
    need_root("mount a tmpfs")
    project.launcher = ["unshare", "--mount", "--net", "sh", "-c", STOPPED, "sh"]
    project.env["CANCEL"] = cancel
    endless = ["-n3", "-b1M", "-e1M", "--iters=2000000000", "--timeout=5"]
    assert project.call("comm", "bench", *endless) == f"{code}\n"


def test_a_rank_that_is_cancelled_while_it_joins_leaves_no_shared_memory(project):
    """Rank 1 is stopped once it has called in, so rank 0 waits for it with the file in place."""
    need_root("mount a tmpfs")
    script = """
        ip link set lo up; mount -t tmpfs shm /dev/shm
        export WORLD_SIZE=3 MASTER_ADDR=127.0.0.1
        RANK=0 "$@" & first=$!
        RANK=1 "$@" & second=$!
        admitted() { ss -Hti state established | grep -q "bytes_received:32 "; }
        until admitted; do sleep 0.05; done
        kill -STOP $second
        RANK=2 "$@" & third=$!
        until [ -n "$(ls /dev/shm)" ]; do sleep 0.05; done
        kill -STOP $third; kill $first; wait $first; kill -KILL $second $third; ls /dev/shm
    """
    project.launcher = ["unshare", "--mount", "--net", "sh", "-c", script, "sh"]
    assert project.call("comm", "bench") == ""
