import json
import os
import re
import shlex
import signal
import socket
import subprocess
import time

import pytest
from support.shell import sh, wait_until

HOST = socket.gethostname()


def declared(*steps, **keys):
    return json.dumps({"hook": 1, **keys, "steps": steps})


def is_running(pid):
    try:
        with open(f"/proc/{pid}/stat") as file:
            return file.read().split()[2] != "Z"
    except FileNotFoundError:
        return False


def test_hooks_of_every_kind_run_by_number_then_name(hooks):
    hooks.site(
        {
            "10-b.sh": "echo extra.order=third",
            "10-a.py": "print('extra.order=second')",
            "9-z": "#!/bin/sh\necho extra.order=first",
            "100-y.yaml": declared({"args": ["--order", "fourth"]}),
            "train/gpt/01-last.sh": 'echo "extra.order=$1 $2 $3"',
            "train/other/01-never.sh": "exit 1",
            "README.md": "no hook",
            "20-old.sh.bak": "exit 1",
        }
    )
    said = hooks.run("--target", "train/gpt", "--", "echo", "job")
    assert said.split(" --order ") == [
        "job",
        "first",
        "second",
        "third",
        "fourth",
        "train gpt job\n",
    ]


def test_a_hook_for_primus_runs_unchanged(hooks):
    script = """
        set -euo pipefail
        LOG_INFO "on $HOSTNAME"; LOG_DEBUG hidden; LOG_INFO_RANK0 "rank 0 only"
        echo "env.SEEN=$NODE_RANK $NNODES $GPUS_PER_NODE $MASTER_ADDR $MASTER_PORT"
        echo 'env.RAW= a=b "c" $(d) ' >&2
        echo " env.INDENTED=1"
        echo "extra.model.size=7 B"
    """
    hooks.site({"01-a.sh": script, "02-b.py": "import os\nprint('env.NEXT=' + os.environ['RAW'])"})
    raw = ' a=b "c" $(d) '
    assert hooks.changes() == {"SEEN": "0 1 8 localhost 1234", "RAW": raw, "NEXT": raw}
    assert hooks.args == ["--model.size", "7 B"]
    assert f"[INFO] on {HOST}" in hooks.said
    assert "rank 0 only" in hooks.said
    assert "hidden" not in hooks.said
    hooks.changes(NODE_RANK="3", PRIMUS_LOG_LEVEL="DEBUG")
    assert "rank 0 only" not in hooks.said
    assert "hidden" in hooks.said


def test_a_failure_names_hook_node_and_cause_on_every_node(hooks):
    hooks.site({"01-a.sh": "LOG_ERROR_RANK0 'no dataset'; exit 3", "02-b.sh": "touch later"})
    hooks.fails(rf"01-a.sh: error: on {HOST} \(node 5\).*status 3.*no dataset", NODE_RANK="5")
    assert not (hooks.project.dir / "later").exists()


def test_a_hook_can_skip_the_job(hooks):
    hooks.site({"01-a.sh": "echo env.PRIMUS_SKIP_MAIN_LAUNCH=1"})
    assert hooks.run("--", "echo", "started") == ""


def test_a_lost_export_is_reported(hooks):
    hooks.site({"01-a.sh": "export FOR_THE_JOB=1"})
    assert hooks.changes() == {}
    hooks.warns("exports FOR_THE_JOB, which the job will not see")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("set -e\r\necho env.A=1\r\n", "has CRLF line ends, first on line 1"),
        ("\ufeffecho hi", "byte order mark"),
        ("echo hi; echo env.A-B=1", r'line 2 of its output, "env.A-B=...", is malformed'),
        ("echo extra..a=1", "is malformed"),
        (r"printf 'env.A=1\r\n'", "ends in a carriage return"),
        ("yes env.A=1", "floods its output"),
        ("yes 'a line of a log that never ends'", "floods its output"),
        ("cat /dev/zero", "floods its output"),
        ("kill -SEGV $$", "SEGV"),
    ],
)
def test_a_faulty_script_gets_its_cause(hooks, text, cause):
    hooks.site({"01-a.sh": text})
    hooks.fails(f"01-a.sh: error: on {HOST}.*{cause}")
    assert len(hooks.said) < 2 << 20


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("steps: []", r"1:1: .*starts with \"hook: 1\""),
        ("hook: 2", "reads hook format 1"),
        ("hook: 1\nwhen: gpu.cuont", r"2:7: .*did you mean gpu.count"),
        ("hook: 1\nwhen: USING_UEP == 1", "write env.USING_UEP"),
        ("hook: 1\nwhen: env.A = 1", "expected and, or, =="),
        ("hook: 1\nsteps: [{defaults: {A: 1}}]", 'did you mean "default"'),
        ("hook: 1\nwhen: " + "(" * 99, "nested deeper"),
    ],
)
def test_a_faulty_declaration_stops_all_before_the_first_hook(hooks, text, cause):
    hooks.site({"01-a.sh": "touch ran", "02-b.yaml": text})
    hooks.fails(f"02-b.yaml.*{cause}", code=2)
    assert not (hooks.project.dir / "ran").exists()


def test_a_declaration_reads_the_same_as_windows_saves_it(hooks):
    text = "hook: 1\nsteps:\n  - when: env.A >= 2.9\n    default:\n      B: ${{ env.C ?? 'x' }}\n"
    hooks.site({"01-a.YAML": "\ufeff" + text.replace("\n", "\r\n")})
    assert hooks.changes(A="2.10") == {"B": "x"}
    assert hooks.changes(A="2.8") == {}


def test_a_time_limit_ends_the_hook_and_its_children(hooks):
    hooks.site({"01-a.sh": "# primusbuild timeout: 2s\nsleep 600 & echo $! >pid\nwait"})
    hooks.fails(f"01-a.sh: error: on {HOST}.*time limit of 2 s")
    pid = int((hooks.project.dir / "pid").read_text())
    wait_until(lambda: not is_running(pid), "the hook's child has ended")


def test_a_daemon_that_a_hook_leaves_does_not_hold_up_the_job(hooks):
    hooks.site({"01-a.sh": "sleep 600 & echo env.DAEMON=$!"})
    pid = int(hooks.changes()["DAEMON"])
    assert is_running(pid)
    os.kill(pid, signal.SIGKILL)


def test_the_job_is_the_process_itself(hooks):
    hooks.site({"01-a.sh": "cat >/dev/null"}, alone=False)
    job = hooks.words("--", "sh", "-c", "read line; echo $$ $line; exec sleep 600")
    process = hooks.project.start(*job, stdin=subprocess.PIPE)
    print("input", file=process.stdin, flush=True)
    assert process.stdout.readline().split() == [str(process.pid), "input"]
    time.sleep(0.1)
    process.terminate()
    process.communicate()
    assert process.returncode == -signal.SIGTERM
    hooks.run("--", "sh", "-c", "exit 42", code=42)
    hooks.fails("cannot start nosuch", "nosuch", code=127)


def test_eval_keeps_values_as_text_and_ends_a_script_on_failure(hooks):
    value = 'it\'s $(touch made) `x` \\ "y"'
    hooks.site({"01-a.sh": 'echo "env.A=$GIVEN"; [ -z "$FAIL" ]'})
    script = f'eval "$({shlex.join(map(str, [hooks.project.tool, *hooks.words()]))})"; printenv A'
    options = {"cwd": hooks.project.dir, "env": hooks.env | {"GIVEN": value}}
    assert sh("dash", "-c", script, **options) == value
    assert not (hooks.project.dir / "made").exists()
    assert hooks.run("--format", "dotenv", GIVEN=value) == f"A={value}\n"
    options["env"] |= {"FAIL": "1", "A": "old"}
    failed = subprocess.run(["bash", "-c", script], capture_output=True, check=False, **options)
    assert (failed.returncode, failed.stdout) == (1, b"")


def test_a_nested_call_runs_nothing_again(hooks):
    hooks.site({"01-a.sh": "echo once >>runs"})
    inner = [hooks.project.tool, *hooks.words("--", "echo", "inner")]
    assert hooks.run("--", *inner) == "inner\n"
    assert (hooks.project.dir / "runs").read_text() == "once\n"


def test_a_site_replaces_or_leaves_out_a_shipped_hook(hooks):
    hooks.site({"00-ranks.yaml": declared({"default": {"MASTER_PORT": 7}})}, alone=False)
    assert hooks.changes("--skip", "uep") == {"MASTER_PORT": "7"}
    listed = hooks.project.call("hook", "list", "--dir", "site").splitlines()
    assert listed[0] == "site/00-ranks.yaml"
    assert re.fullmatch(r"    It replaces /.*/hooks/00-ranks\.yaml", listed[1])
    hooks.run("--skip", "netwrk", code=2)
    assert "did you mean network" in hooks.said


def test_a_default_yields_and_a_forced_value_warns(hooks):
    step = {"why": "the fabric needs it", "default": {"A": 1}, "force": {"B": 1}}
    hooks.site({"01-a.yaml": declared(step)})
    assert hooks.changes(A="2", B="2") == {"B": "1"}
    hooks.warns("B was 2, and is now 1: the fabric needs it; --env B=VALUE")
    assert hooks.changes("--env", "A=3", "--env", "B=3", B="2") == {"A": "3", "B": "3"}
    assert hooks.said == ""


def test_two_hooks_must_force_the_same(hooks):
    hooks.site({"01-a.yaml": declared({"force": {"A": 1}}), "02-b.sh": "echo env.A=$WANTED"})
    assert hooks.changes(WANTED="1") == {"A": "1"}
    hooks.fails("01-a.yaml forces A=1, and 02-b.sh forces A=2.*--env A=VALUE", WANTED="2")
    assert hooks.changes("--env", "A=3", WANTED="2") == {"A": "3"}


def test_hooks_may_each_add_to_a_search_path(hooks):
    hooks.site({f"0{n}-a.sh": f"echo env.PYTHONPATH=/{n}:$PYTHONPATH" for n in (1, 2)})
    assert hooks.changes(PYTHONPATH="/0") == {"PYTHONPATH": "/2:/1:/0"}
    assert hooks.said == ""


def test_explain_names_authors_and_masks_secrets(hooks):
    hooks.site(
        {
            "01-a.yaml": declared({"default": {"A": 1}}),
            "02-b.sh": "echo env.A=2; echo env.HF_TOKEN=new-secret; echo using old-secret\n"
            "echo env.URL=https://me:url-secret@hub.example/x; echo extra.api_key=arg-secret",
        }
    )
    text = hooks.run("--explain", HF_TOKEN="old-secret")
    assert "# forced by 02-b.sh; replaces 1 from 01-a.yaml" in text
    assert "HF_TOKEN=***" in text
    assert "-secret" not in text + hooks.said
    assert hooks.run("--explain", "--", "sh", "-c", "echo $HF_TOKEN") == "new-secret\n"
    assert "forced by 02-b.sh" in hooks.said


def test_only_secrets_are_masked(hooks):
    hooks.site({"01-a.sh": 'echo "$* $TOKENIZER_PATH"; echo env.DB_PASS=hunter22'})
    job = ["true", "--hf_token", "abcdefgh12345"]
    hooks.run("--explain", "--", *job, TOKENIZER_PATH="/data/llama3")
    assert "--hf_token *** /data/llama3" in hooks.said
    assert "hunter22" not in hooks.said


def test_a_job_after_eval_gets_the_arguments_and_a_wrong_flag_ends_the_script(hooks):
    hooks.site({"01-a.sh": "echo extra.lr=3"})
    call = shlex.join(map(str, [hooks.project.tool, *hooks.words()]))
    options = {"cwd": hooks.project.dir, "env": hooks.env}
    assert sh("dash", "-c", f'eval "$({call})"; {call} -- echo job', **options) == "job --lr 3"
    assert sh("dash", "-c", f'(eval "$({call} --bogus)"; echo job) || :', **options) == ""


def test_a_later_script_overrides_an_earlier_one(hooks):
    hooks.site({"01-a.sh": "echo env.A=1", "train/gpt/01-b.py": "print('env.A=2')"})
    assert hooks.changes("--target", "train/gpt") == {"A": "2"}
    assert hooks.changes("--target", "train/gtp") == {"A": "1"}
    hooks.warns("--target train/gtp adds no hooks.*did you mean train/gpt")


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ("die no data", "no data"),
        ("require_command nosuch 'load its module'", "nosuch is missing; load its module"),
        ("require_file /no/file", "/no/file is missing"),
        ("require_dir /no/folder 'stage it'", "stage it"),
        ("ensure_dir /dev/null/below", "cannot make the folder"),
        ("run_cmd '(exit 7)'", "exit status 7 from"),
        ("bash -c 'die in a child' || exit", "in a child"),
    ],
)
def test_the_helpers_of_primus_stop_the_job(hooks, call, cause):
    hooks.site({"01-a.sh": f"{call}\necho went on"})
    hooks.fails(f"01-a.sh: error: .*{cause}")
    assert "went on" not in hooks.said


@pytest.mark.parametrize("shell", ["bash", "sh"])
def test_the_helpers_of_primus_give_their_values(hooks, shell):
    script = """
        set -eu
        ensure_dir a/b; require_dir a/b; require_file site.env; require_command sh
        register_cleanup_hook 'cleanup_temp a'
        (load_env_file site.env; set_default ONE no; set_default THREE 3
         echo "env.A=$(join_by ', ' "$ONE" "$TWO" "$THREE")")
        echo "env.B=$(trim '  x y ')|$(parse_key_value k=v=w)|$(run_cmd_capture echo out)"
        contains abc b && is_flag -x && ! is_flag x && ! is_slurm_job || die wrong
        print_section Data; PRINT_INFO shown; PRINT_DEBUG hidden; log_exported_vars Place NNODES
    """
    hooks.site({"01-a.sh": script})
    hooks.project.write("site.env", "\ufeffONE=1\r\n# NO=1\r\n\r\nTWO='$(two) 2'")
    folder = hooks.project.dir / "bin"
    folder.mkdir()
    for name in {shell, "sh", "mkdir", "rm"}:
        (folder / name).symlink_to(f"/bin/{name}")
    assert hooks.changes(PATH=str(folder)) == {"A": "1, $(two) 2, 3", "B": "x y|k v=w|out"}
    assert all(word in hooks.said for word in ("Data", "shown", "NNODES=1"))
    assert "hidden" not in hooks.said and "warning" not in hooks.said
    assert not (hooks.project.dir / "a").exists()


def test_an_unknown_command_is_reported_even_if_the_script_hides_it(hooks):
    hooks.site({"01-a.sh": "command -v other\nstage_data 2>/dev/null\necho env.A=1"})
    assert hooks.changes(NODE_RANK="3") == {"A": "1"}
    hooks.warns(r"unknown command, stage_data \(site/01-a.sh:2\)")
    assert "other" not in hooks.said
