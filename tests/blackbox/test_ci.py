"""The templates for CI services, and what a failed build tells GitHub."""

import re
import shutil
import urllib.parse

import pytest
import yaml
from support.hosted import run_hosted
from support.registry import log_in, skopeo_digest
from support.shell import sh

LOGIN = ("ann", "pa'ss $word")


@pytest.fixture
def shipped(tool):
    return tool.parent / "../share/primusbuild"


@pytest.fixture
def front(project, tool, new_registry, servers):
    project.component(run="touch /x")
    project.verb("lock")
    project.env["PATH"] = f"{tool.parent}:{project.env['PATH']}"
    return servers.enter_context(run_hosted("ghcr", new_registry("behind"), LOGIN))


def test_the_action_pushes_and_gives_the_digest(project, shipped, front):
    action = yaml.safe_load((shipped / "ci/github/action.yml").read_text())
    inputs = {name: one.get("default") for name, one in action["inputs"].items()}
    inputs |= {"recipe": "app.yaml", "username": LOGIN[0], "password": LOGIN[1]}
    inputs |= {"image": f"{front.host}/Team/App:V1", "cache": f"{front.host}/Team/cache"}
    inputs |= {"flags": "--attest\n\n--report=a $(b).md\n"}
    (step,) = action["runs"]["steps"]
    env = {name: inputs[value.split()[1][7:]] for name, value in step["env"].items()}
    env |= {"RUNNER_TEMP": str(project.home), "GITHUB_OUTPUT": str(project.top / "output")}
    sh("bash", "-eo", "pipefail", "-c", step["run"], cwd=project.dir, env=project.env | env)
    digest = skopeo_digest(f"docker://{front.registry}/team/app:V1")
    assert (project.top / "output").read_text() == f"digest<<END\n{digest}\nEND\n"
    assert (project.dir / "a $(b).md").exists() and not list(project.home.iterdir())
    assert front.requests("GET", "/team/cache/") and not front.requests("PUT", "/team/cache/")


def test_the_gitlab_job_pushes(project, shipped, front):
    job = yaml.safe_load((shipped / "ci/gitlab-ci.yml").read_text())["primusbuild"]
    env = {"CI_REGISTRY": front.host, "CI_REGISTRY_IMAGE": f"{front.host}/team/app"}
    env |= {"CI_REGISTRY_USER": LOGIN[0], "CI_REGISTRY_PASSWORD": LOGIN[1], **job["variables"]}
    env |= {"CI_COMMIT_SHA": "abc", "CI_COMMIT_REF_PROTECTED": "true", "TMPDIR": str(project.home)}
    digest = sh("sh", "-ec", "\n".join(job["script"]), cwd=project.dir, env=project.env | env)
    assert skopeo_digest(f"docker://{front.registry}/team/app:abc") == digest
    assert front.requests("PUT", "/cache/manifests/")
    assert (project.dir / job["artifacts"]["paths"][0]).exists()


def test_the_kubernetes_job_pushes(project, shipped, front):
    pod = yaml.safe_load((shipped / "ci/kubernetes-job.yaml").read_text())["spec"]["template"]
    command = pod["spec"]["containers"][0]["command"]
    log_in(project, front.host, LOGIN)
    digest = project.call(*[word.replace("registry.example", front.host) for word in command[1:]])
    assert skopeo_digest(f"docker://{front.registry}/team/app:1") == digest.strip()


@pytest.mark.extended
def test_the_templates_fit_their_schemas(shipped, scratch):
    action, workflow = shipped / "ci/github/action.yml", shipped / "ci/github/workflow.yml"
    for schema, file in [
        ("github-actions", action),
        ("github-workflows", workflow),
        ("gitlab-ci", shipped / "ci/gitlab-ci.yml"),
    ]:
        sh("check-jsonschema", "--builtin-schema", f"vendor.{schema}", file)
    for file in ("ci/kubernetes-job.yaml", "kubernetes/preflight.yaml"):
        said = sh("kubernetes-validate", "--strict", shipped / file)
        assert said.count("INFO") == (shipped / file).read_text().count("\nkind:")
    for file, folder in [(action, "actions/primusbuild"), (workflow, "workflows")]:
        (scratch / ".github" / folder).mkdir(parents=True)
        shutil.copy(file, scratch / ".github" / folder)
    sh("git", "init", scratch)
    sh("actionlint", cwd=scratch)
    script = yaml.safe_load(action.read_text())["runs"]["steps"][0]["run"]
    sh("shellcheck", "--shell=bash", "-", input=script)


@pytest.fixture
def summary(project):
    path = project.top / "summary"
    path.write_text("earlier\n")
    project.env |= {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(path)}
    project.env["GITHUB_WORKSPACE"] = str(project.top)
    return path


def annotation(project):
    """Reads the only workflow command as GitHub's runner does."""
    (line,) = [one for one in project.stderr.splitlines() if one.lstrip().startswith("::")]
    properties, message = re.fullmatch("::error (.*?)::(.*)", line).groups()
    pairs = [*(pair.split("=", 1) for pair in properties.split(",")), ("message", message)]
    return {name: urllib.parse.unquote(value) for name, value in pairs}


def test_a_failed_step_marks_its_line_and_fills_the_summary(project, summary):
    project.write("token", "a-secret-value")
    project.recipe(r"""
        components:
          good: {run: touch /x}
          bad:
            secrets: token
            run: printf '100%%0A\n::warning::x\n'; cat /run/secrets/token; exit 3
    """)
    (project.dir / "app.yaml").rename(project.dir / "a,b:c.yaml")
    assert not project.call("image", "--recipe=a,b:c.yaml", "--secret=id=token,src=token", code=1)
    said = annotation(project)
    assert (said["file"], said["line"], said["title"]) == ("project/a,b:c.yaml", "6", "bad")
    assert "| 100%0A\n  | ::warning::x" in said["message"]
    text = summary.read_text()
    assert text.startswith("earlier\n\n# app: failed") and "::warning::x" in text
    assert "a-secret-value" not in text + project.stderr


@pytest.mark.parametrize(
    ("body", "code", "line"),
    [
        ("\ngpu: {arch: gfx94x}", 2, "4"),
        ("env: {A: b}\nenv: {}", 2, "5"),
        ("components:\n  one:\n    run: touch /x\n    check:\n      - ls\n      - ls /y", 1, "9"),
    ],
)
def test_an_error_with_a_position_marks_that(project, summary, body, code, line):
    project.recipe(body)
    project.verb("image", code=code)
    assert (annotation(project)["file"], annotation(project)["line"]) == ("project/app.yaml", line)


def test_a_dockerfiles_line_is_marked(project, summary, busybox):
    project.write("sub/Dockerfile", "FROM base\n\nRUN true\nRUN exit 1\n")
    project.call("build", f"--build-context=base=oci-layout://{busybox}", "sub", code=1)
    said = annotation(project)
    assert (said["file"], said["line"]) == ("project/sub/Dockerfile", "4")


def test_github_hears_of_no_success_and_no_summary_passes_its_limit(project, summary):
    project.recipe()
    project.digest()
    assert "::" not in project.stderr and summary.read_text() == "earlier\n"
    summary.write_text("x" * ((1 << 20) - 700))
    project.component(run="seq 1000; exit 1")
    project.verb("image", code=1)
    assert "# app: failed" in summary.read_text() and summary.stat().st_size <= 1 << 20
    del project.env["GITHUB_ACTIONS"]
    project.verb("image", code=1)
    assert "::error" not in project.stderr
