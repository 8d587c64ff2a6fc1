"""`comm plan verify`, `comm plan run`, the selector, and plans in images."""

import json
import re
import xml.etree.ElementTree as ET

import pytest
from support.plans import SYNC, allreduce, move, other, own, sync, with_every_operation
from support.shell import sh

SEND = move("put", [own("i", 0)], [other("s", 0)])
ADD = move("re", [own("i", 0), own("s", 0)], [own("o", 0)])
READ_AND_ADD = move("rre", [own("i", 0), other("i", 0)], [own("o", 0)])
QUICKLY = ("-f16", "--iters=2")


def save(project, *ops, name="plan.json", **keys):
    plan = allreduce(lambda _: [list(ops)]) | keys
    return project.write(name, json.dumps(plan, indent=1))


def verify(project, *words, code=0):
    return project.call("comm", "plan", "verify", *words or ["plan.json"], code=code)


def rows(table):
    """The rows of a benchmark's table, none of which may count a wrong element."""
    assert "# Out of bounds values : 0 OK" in table.splitlines()
    found = [line.split() for line in table.splitlines() if not line.startswith("#")]
    assert all({row[8], row[12]} in ({"0"}, {"0", "N/A"}) for row in found), table
    return found


def finding_kinds(text):
    return {line.split(": ")[1] for line in text.splitlines()}


@pytest.fixture
def shipped(project, comm_python):
    def write(name, ranks, *flags):
        command = ["-m", "primus_comm.algorithms", name, ranks, *flags]
        text = sh("/usr/bin/python3", *command, env={"PYTHONPATH": comm_python})
        return project.write(f"plans/{name}.json", text)

    return write


def test_all_thirty_operations_are_verified_and_run(project):
    text = json.dumps(with_every_operation())
    assert len(set(re.findall(r'{"name": "(\w+)"', text))) == 30
    project.write("plan.json", text)
    assert verify(project).endswith("plan.json: ok: by hand on 2 ranks\n")
    for flags in ["--shuffle=1", "-omax -dhalf", "-oprod -dint64", "-oavg -dbfloat16"]:
        assert rows(
            project.call("comm", "plan", "run", "plan.json", "-e1M", *QUICKLY, *flags.split())
        )


def test_the_gpu_kernel_runs_all_thirty_operations(project, fake_gpu):
    project.write("plan.json", json.dumps(with_every_operation()))
    for flags in ["-osum", "-omin -dhalf", "-oavg -ddouble"]:
        table = project.call(
            "comm",
            "plan",
            "run",
            "plan.json",
            "--gpu",
            "-e100K",
            "-f48",
            "--iters=1",
            *flags.split(),
        )
        assert "Fake HIP" in table
        assert len(rows(table)) == 2


@pytest.mark.parametrize("algorithm", ["allpairs_allreduce", "low_latency_allreduce"])
def test_a_plan_is_replayed_on_fewer_sms_than_it_has_blocks(project, shipped, fake_gpu, algorithm):
    plan = shipped(algorithm, 3, "--instances=2")
    env = project.env | {"PRIMUSCOMM_MAX_BLOCKS": "2"}
    assert "ok: 3 ranks" in sh(fake_gpu, "--threads=3", f"--plan={plan}", "plan", env=env)


@pytest.mark.parametrize(
    ("ops", "finding"),
    [
        ([SEND, sync("wait"), sync("signal"), ADD], r"deadlock: .*rank 0 block 0 op 1 \(wait\)"),
        ([SEND, ADD], r"race: .*op 0 \(put\).*op 1 \(re\)|race: .*op 1 \(re\).*op 0 \(put\)"),
        ([sync("signal"), SEND, sync("wait"), ADD], r"race: .*\(put\)"),
        ([*SYNC, READ_AND_ADD], r"race: .*\(rre\)"),
        ([SEND, *SYNC, ADD, sync("signal")], "imbalance: "),
        ([move("copy", [own("i", 0)], [own("o", 0)])], "result: .*rank 0"),
        (
            [SEND, *SYNC, ADD, move("re", [own("o", 0), own("s", 0)], [own("o", 0)])],
            "result: ",
        ),
        ([move("repkt", [own("i", 0), own("s", 0)], [own("o", 0)])], r"deadlock: .*\(repkt\)"),
    ],
)
def test_a_fault_is_named_and_keeps_the_plan_from_running(project, ops, finding):
    save(project, *ops)
    assert re.search(finding, verify(project, code=1))
    project.call("comm", "plan", "run", "plan.json", code=1)
    assert "--no-verify runs it all the same" in project.stderr


def pipeline(unit, *ops):
    return {"name": "pipeline", "iter_context": {"unit_size": unit, "num_chunks": 1}, "ops": ops}


def test_faults_that_only_some_sizes_have_are_found(project):
    save(project, pipeline(1200, SEND, sync("signal")), pipeline(1024, sync("wait")), ADD)
    assert finding_kinds(verify(project, code=1)) == {"deadlock"}
    take, give = ({"name": f"sem_{verb}", "semaphore_ids": [0]} for verb in ("acquire", "release"))
    path = save(project, pipeline(1024, take, SEND), pipeline(1024, give), *SYNC, ADD)
    path.write_text(path.read_text().replace('"init_value": 0', '"init_value": 4'))
    assert finding_kinds(verify(project, code=1)) == {"deadlock"}


def test_real_runs_bear_out_a_race_and_a_deadlock(project):
    run = ["comm", "plan", "run", "plan.json", "--no-verify", "-b1K", "-e1K"]
    save(project, SEND, ADD)
    table = project.call(*run, "--shuffle=1", "--iters=200", code=1)
    (row,) = [line.split() for line in table.splitlines() if not line.startswith("#")]
    assert int(row[8]) > 0 and f"# Out of bounds values : {row[8]} FAILED" in table.splitlines()
    save(project, SEND, sync("wait"), sync("signal"), ADD)
    project.call(*run, "--timeout=1", code=1)
    assert re.search(r"block 0 op 1 \(wait\) of the plan by hand has waited", project.stderr)


def test_data_that_only_a_relaxed_signal_orders_is_a_warning(project):
    save(project, SEND, sync("rlxsignal"), sync("rlxwait"), ADD)
    assert re.search("warning: .*relaxed(.|\n)*: ok: ", verify(project))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"put"', '"putt"', r"gpus\[0\].threadblocks\[0\].ops\[0\].name: \"putt\" is none"),
        ('"index": 0', '"index": 1', r"ops\[0\].src_buff\[0\]: out of bounds"),
        ('"buffer_id": 2', '"buffer_id": 3', r"ops\[0\].dst_buff\[0\].buffer_id: out of bounds"),
        ('"size": 1', '"size": "1"', r"src_buff\[0\].size: "),
        ('"buffer_type"', '"buff"', r"gpus\[0\].channels\[2\].*buffer_type"),
        ('"inplace": false,', '"inplace": false', "line 6"),
    ],
)
def test_a_malformed_plan_gets_the_path_of_its_fault(project, old, new, message):
    path = save(project, SEND, *SYNC, ADD)
    path.write_text(path.read_text().replace(old, new, 1))
    assert re.search(f"malformed: .*{message}", verify(project, code=1))


def test_a_plan_saved_on_windows_is_the_same_plan(project):
    path = save(project, SEND, *SYNC, ADD)
    clean = verify(project)
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n\r\n"))
    assert verify(project) == clean


def test_a_name_may_be_written_with_escapes(project):
    plan = allreduce(lambda _: [[*SYNC, READ_AND_ADD, *SYNC]]) | {"name": "é ✅ 🔧 \ud800"}
    project.write("plan.json", json.dumps(plan))
    assert verify(project) == "plan.json: ok: é ✅ 🔧 ? on 2 ranks\n"


def test_a_broken_escape_does_not_swallow_the_next(project):
    project.write("plan.json", r'{"\u123\\"')
    assert finding_kinds(verify(project, code=1)) == {"malformed"}


def test_the_drawing_is_svg_and_keeps_a_name_as_text(project):
    save(project, SEND, ADD).write_text(
        (project.dir / "plan.json").read_text().replace("by hand", "<script>&")
    )
    verify(project, "plan.json", "--svg", "plan.svg", code=1)
    picture = ET.parse(project.dir / "plan.svg").getroot()
    assert picture.tag == "{http://www.w3.org/2000/svg}svg"
    labels = [one.text for one in picture.findall("{*}text")]
    assert [one for one in labels if not one.startswith("port")] == [
        "<script>&",
        "rank 0",
        "block 0",
        "rank 1",
        "block 0",
    ]
    boxes = [
        (one.findtext("{*}text"), one.find("{*}rect").get("fill"))
        for one in picture.findall("{*}g")
    ]
    red = "#f88"
    assert boxes == [("0 put", red), ("1 re", red)] * 2


@pytest.mark.parametrize("flags", ["2", "3 --out-of-place", "8 --instances=2"])
def test_the_shipped_algorithms_are_sound_and_give_the_right_numbers(project, shipped, flags):
    kinds = ["ring_allreduce", "allpairs_allreduce", "low_latency_allreduce"]
    for name in [*kinds, "allgather", "reduce_scatter", "alltoall"]:
        path = shipped(name, *flags.split())
        assert verify(project, path) == f"{path}: ok: {name} on {flags[0]} ranks\n"
        assert rows(project.call("comm", "plan", "run", path, "-e64K", "--shuffle=3", *QUICKLY))


def test_dropping_a_wait_from_a_compiled_plan_gives_a_race(project, shipped):
    plan = json.loads(shipped("ring_allreduce", 3).read_text())
    ops = plan["gpus"][1]["threadblocks"][0]["ops"]
    waits = [op for op in ops if op["name"] == "wait"]
    for number, wait in enumerate(waits):
        wait["name"] = "nop"
        project.write(f"mutants/{number}.json", json.dumps(plan))
        wait["name"] = "wait"
    findings = verify(project, "mutants", code=1)
    # The first only says that the next rank has started, which its scratch does not need.
    assert set(re.findall(r"(\d+).json: race", findings)) == {"1", "2", "3", "4"}


def test_ports_reach_other_hosts_and_peer_memory_is_refused(new_cluster, shipped):
    cluster = new_cluster(2)
    ring = shipped("ring_allreduce", 4, "--ranks-per-node=2")
    table = cluster.srun("comm", "plan", "run", ring, "-e1M", *QUICKLY, per_host=2)
    assert "by tcp/eth0" in table
    assert rows(table)
    cluster.srun("comm", "plan", "run", shipped("allpairs_allreduce", 2), code=2)
    assert "needs the memory of rank 1, which is on another host" in cluster.errors[0]


def choices(project, *flags):
    project.env |= {"PRIMUSCOMM_PLANS": "plans", "PRIMUSCOMM_LOG": "info"}
    assert rows(project.call("comm", "bench", "-n2", "--iters=1", *flags))
    return project.stderr


def test_the_log_says_why_each_plan_is_passed_over(project):
    good = [SEND, *SYNC, ADD]
    save(project, *good, name="plans/1.json", tags={"default": 1})
    for number, keys in enumerate([{"nranks_per_node": 1}, {"min_message_size": 64}], 2):
        path = save(project, *good, name=f"plans/{number}.json", **keys)
        path.write_text(path.read_text().replace("by hand", f"plan{number}"))
    log = choices(project, "-b8", "-e64")
    assert re.search("of 8 bytes takes the built-in .*must be a multiple of 16 bytes", log)
    assert re.search("of 32 bytes takes the plan by hand: .*1 ranks on a node.*is for 64 to", log)
    assert re.search("of 64 bytes takes the plan plan3: ", log)
    assert re.search("of 64 bytes takes the built-in .*does not work in place", log)


def test_a_faulty_plan_in_the_search_path_fails_the_job(project):
    save(project, SEND, ADD, name="plans/bad.json")
    project.env["PRIMUSCOMM_PLANS"] = "plans"
    project.call("comm", "bench", "-n2", code=1)
    assert re.search("plans/bad.json: .*race", project.stderr)


def test_the_selector_follows_the_table_that_tuning_writes(project):
    save(project, SEND, *SYNC * 2000, ADD, name="plans/slow.json")
    assert "of 64 bytes takes the plan" in choices(project, "-b64", "-e64")
    project.call("comm", "bench", "-n2", "--tune", "--plans=plans", "-b64", "-e256")
    table = project.dir / "plans/tuning.tsv"
    assert re.findall(r"\t(\d+)\tbuilt-in\t", table.read_text()) == ["64", "128", "256"]
    assert "built-in algorithm: the tuning table says so" in choices(project, "-b64", "-e64")
    assert "takes the plan" not in project.stderr
    table.write_text(table.read_text().replace("tuning 1", "tuning 2"))
    project.call("comm", "bench", "-n2", code=2)
    assert "tuning.tsv:1: this release reads tables that start with" in project.stderr


def test_a_recipe_ships_only_plans_that_pass(project):
    good = save(project, SEND, *SYNC, ADD, name="plans/good.json")
    project.recipe("plans: [plans]")
    shipped_text = project.verb("run", "--", "cat", "/usr/local/share/primuscomm/plans/good.json")
    assert shipped_text == good.read_text()
    save(project, SEND, ADD, name="plans/racy.json")
    project.fails(r"does not pass(.|\n)*racy.json: race")
