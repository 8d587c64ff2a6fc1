"""Drops or delays one wait in good plans, and holds the verifier's verdicts against real runs.

usage: plan_mutants.py PRIMUSCOMM PLAN...
It fails if a run goes wrong with a mutant that the verifier has passed.
"""

import copy
import json
import random
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

WAITS = {"wait", "rlxwait", "sem_acquire"}
MUTANTS_OF_A_PLAN = 6
RUN = ["--no-verify", "--shuffle=1", "--iters=40", "--timeout=1", "-b16K", "-e16K"]


def op_lists(plan: Any) -> Iterator[list[Any]]:
    for gpu in plan["gpus"]:
        for block in gpu["threadblocks"]:
            yield block["ops"]
            yield from (op["ops"] for op in block["ops"] if op["name"] == "pipeline")


def mutants(plan: Any) -> Iterator[tuple[str, Any]]:
    places = [
        (change, number, index)
        for number, ops in enumerate(op_lists(plan))
        for index, op in enumerate(ops)
        for change in ("dropped", "delayed")
        if op["name"] in WAITS
        and (change == "dropped" or any(later["name"] != "nop" for later in ops[index + 1 :]))
    ]
    for change, number, index in random.sample(places, min(len(places), MUTANTS_OF_A_PLAN)):
        mutant = copy.deepcopy(plan)
        ops = list(op_lists(mutant))[number]
        wait = ops.pop(index)
        if change == "delayed":
            ops.insert(1 + next(i for i in range(index, len(ops)) if ops[i]["name"] != "nop"), wait)
        yield change, mutant


def main(program: str, *paths: str) -> int:
    def call(verb: str, path: str, *flags: str) -> subprocess.CompletedProcess[str]:
        command = [program, "plan", verb, path, *flags]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    random.seed(1)
    counts: Counter[tuple[str, str, str]] = Counter()
    with tempfile.NamedTemporaryFile(suffix=".json") as file:
        for path in paths:
            if call("verify", path).returncode or call("run", path, *RUN).returncode:
                print(f"{path} is left out: it is faulty, or takes no 16 KiB")
                continue
            for change, mutant in mutants(json.loads(Path(path).read_text())):
                Path(file.name).write_text(json.dumps(mutant))
                found = re.findall(r"\.json: (\w+):", call("verify", file.name).stdout)
                kinds = ("deadlock", "race", "result", "imbalance", "ok")
                verdict = next(kind for kind in kinds if kind in found)
                run = call("run", file.name, *RUN)
                outcome = (
                    "wrong" if "FAILED" in run.stdout else "hangs" if run.returncode else "right"
                )
                counts[change, verdict, outcome] += 1
    print(f"{'wait':10}{'verdict':12}{'runs':8}mutants")
    for (change, verdict, outcome), count in sorted(counts.items()):
        print(f"{change:10}{verdict:12}{outcome:8}{count}")
    return any(verdict == "ok" and outcome != "right" for _, verdict, outcome in counts)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
