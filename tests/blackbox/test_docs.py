"""The manual's commands are run, its recipes and flags are checked, and its links are followed."""

import os
import re
from pathlib import Path

import pytest
import yaml
from support.platforms import need_private_emulation
from support.registry import skopeo_copy
from support.schema import faults_of
from support.shell import program, sh
from support.slurm import run_slurm

TOP = Path(__file__).parents[2]
PAGES = [TOP / "README.md", *sorted(TOP.glob("docs/**/*.md"))]
# Blocks that hold one of these are not run here.
ELSEWHERE = {
    "scripts/setup": "test_packages.py runs it in a fresh Debian",
    "scripts/package": "test_packages.py runs it in a fresh Debian",
    "scripts/test": "it is this suite",
    "pytest-3": "it is this suite",
    "scripts/fuzz": "it takes an hour",
    "bench/": "it is a benchmark",
    "train.py": "test_comm_python.py runs the manual's job",
}


def blocks(language):
    return [
        pytest.param(text, id=f"{page.stem}-{number}")
        for page in PAGES
        for number, text in enumerate(
            re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text())
        )
    ]


def scripts():
    for block in blocks("sh"):
        slow = re.search(
            "cmake -S|pip install|torchrun|primus_comm|ring.json|--tune", block.values[0]
        )
        yield pytest.param(*block.values, id=block.id, marks=[pytest.mark.extended] * bool(slow))


@pytest.mark.parametrize("script", scripts())
def test_a_command_runs(script, project, request, servers, new_registry, busybox, tool):
    """Small recipes stand in for the reader's, and local places for the site's."""
    for part, reason in ELSEWHERE.items():
        if part in script:
            pytest.skip(reason)
    top, env, launcher = project.dir, project.env, []
    env["PATH"] = f"{tool.parent}:{top}/prefix/bin:{env['PATH']}"
    env |= {"USER": "reader", "GPU_TARGETS": "none", "CMAKE_INSTALL_PREFIX": f"{top}/prefix"}
    if "--platform" in script:
        need_private_emulation()
        project.base = f"oci:{request.getfixturevalue('two_bases')}"
    project.component(run="mkdir -p $PREFIX/bin && touch $PREFIX/bin/made")
    for name in ("uep.yaml", "trainer.yaml"):
        project.write(
            name, (top / "app.yaml").read_text().replace("name: app", f"name: {name[:-5]}")
        )
    project.call("lock", "--recipe", "uep.yaml")
    project.write("Dockerfile", "ARG ROCM\nFROM scratch\nENV A=b\n")
    places = {"/apps": top / "apps", "/shared": top / "shared", "/var/tmp/$USER": top / "user"}
    places |= {"/usr/local/lib": tool.parent / "../lib", "--nodes 64": "--nodes 2"}
    if "import Dockerfile" in script:
        (top / "app.yaml").unlink()
    if "dockerfile --recipe" in script or "registry.example" in script:
        places["registry.example"] = host = new_registry("registry")
        skopeo_copy(f"oci:{busybox}", f"docker://{host}/base:1")
        project.edit(project.base, f"{host}/base:1")
    if "lib/comm" in script:
        sh("cp", "--recursive", "--parents", "lib/comm", top, cwd=TOP)
        sh("/usr/bin/python3", "-m", "venv", top / "prefix")
        project.use_host_network_settings()
        env = project.env
    if "torchrun" in script:
        env["PATH"] += f":{request.getfixturevalue('torch')}"
    if re.search("primus_comm|ring.json|--tune", script):
        env["PYTHONPATH"] = str(request.getfixturevalue("comm_python"))
        make = "python3 -m primus_comm.algorithms ring_allreduce 2"
        sh("sh", "-c", f"mkdir plans && {make} | tee ring.json >plans/ring.json", cwd=top, env=env)
    if re.search("srun|slurm", script):
        launcher = servers.enter_context(run_slurm(project.top / "slurm"))
        env |= {"PRIMUSBUILD_NODE_DIR": str(project.top / "nodes"), "SLURM_NTASKS": "2"}
    if "module use" in script:
        script = f". /usr/share/lmod/lmod/init/bash\n{script}"
    if script.startswith("# primusbuild timeout"):
        project.write("hooks/10-example.sh", script)
        script = "primusbuild hook run --no-default-hooks --dir hooks | grep DATA_DIR"
    script = re.sub("|".join(map(re.escape, places)), lambda one: str(places[one[0]]), script)
    sh(*launcher, program("bash"), "-eo", "pipefail", "-c", script, cwd=top, env=env, timeout=600)


@pytest.mark.parametrize("text", blocks("yaml"))
def test_an_example_is_a_recipe_a_component_or_a_hook(text, project):
    example = yaml.safe_load(text)
    if "hook" in example:
        project.write("hooks/10-example.yaml", text)
        assert "example" in project.call("hook", "list", "--dir", "hooks")
    else:
        as_component = {"recipe": 1, "components": {"one": example}}
        assert not faults_of({"recipe": 1, **example}) or not faults_of(as_component)


def test_every_verb_and_flag_that_is_named_exists(project):
    verbs = re.findall(r"(?m)^  (\w+(?: [a-z]+)?) +[A-Z]", project.call("--help"))
    ours, verbs = verbs, [*verbs, "comm check", "comm bench", "comm plan verify", "comm plan run"]
    flags = {verb: re.findall(r"--[\w-]+", project.call(*verb.split(), "--help")) for verb in verbs}
    manual = "".join(page.read_text() for page in PAGES).replace("\\\n", "")
    code = "\n".join(map("".join, re.findall(r"(?s)```(.*?)```|`([^`]*)`", manual)))
    calls = re.findall(r"primusbuild (?!timeout:)([a-z].*)", code)
    calls = [call.split(" -- ")[0] for call in calls]
    assert len(calls) > 20
    for call in calls:
        verb = max((one for one in verbs if call.startswith(one)), key=len, default=None)
        assert verb and set(re.findall(r"--[\w-]+", call)) <= {*flags[verb], "--help"}, call
    assert {flag for verb in ours for flag in flags[verb] if flag not in manual} == set()


def test_the_readme_leads_to_every_page():
    readme = PAGES[0].read_text()
    assert [page for page in PAGES[1:] if f"({page.relative_to(TOP)}" not in readme] == []


@pytest.mark.parametrize("page", PAGES, ids=os.path.basename)
def test_links_lead_somewhere(page):
    prose = re.sub(r"(?ms)^```.*?^```", "", page.read_text())
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        text = (page.parent / file if file else page).read_text().lower()
        titles = [re.sub(r"[^\w -]", "", one) for one in re.findall(r"(?m)^#+ (.*)", text)]
        assert not anchor or anchor in [title.replace(" ", "-") for title in titles], (file, anchor)
