import json

import pytest

FORMS = {
    "env": "export REGION=us-east-1\r\nexport HF_TOKEN='{}' # ours\r\n",
    "ini": "\ufeff[default]\nregion = us-east-1\naws_secret_access_key = {}\n",
    "yaml": "region: us-east-1\npassword: {}\n",
    "json": '{{"token_uri": "us-east-1", "logins": [{{"private_key": "{}"}}]}}',
    "netrc": "machine us-east-1\n  login ann\n  password {}\n",
    "npmrc": "region=us-east-1\n//js.example/:_authToken={}\n",
    "url": "index-url = https://ann:{}@us-east-1/simple\n",
}


def secret(project, text):
    (project.top / "secret").write_text(text)
    return f"--secret=id=s,src={project.top}/secret"


@pytest.mark.parametrize("form", FORMS)
def test_a_password_fails_a_layer_and_a_region_does_not(project, form):
    flag = secret(project, FORMS[form].format("Canary.Bird"))
    project.component(secrets="s", run="echo us-east-1 >/opt/region")
    project.digest(flag)
    project.component(secrets="s", run="grep -o 'Can.*ird' /run/secrets/s | tee /opt/copy")
    project.fails("/opt/copy holds a secret", flag)
    project.assert_nowhere("Canary.Bird")


def test_a_value_is_masked_wherever_its_line_is_cut(project):
    flag = secret(project, json.dumps({"password": "ab cd ef-canary"}))
    show = "cut -d'\"' -f4 /run/secrets/s >/tmp/v; head -c 70000 /dev/zero | tr '\\0' x"
    pieces = "head -c 8 /tmp/v; sleep 0.2; tail -c +9 /tmp/v; exit 1"
    project.component(secrets="s", run=f"{show}; {pieces}")
    project.digest(flag, code=1)
    assert project.log("one") == "x" * 70000 + "*" * 15 + "\n"


def test_a_report_hides_a_value_that_a_recipe_repeats(project):
    flag = secret(project, "password = Canary.Bird\n")
    project.component(run="touch /opt/a", check="echo Canary.Bird; false")
    project.digest(flag, "--report", "report.json", code=1)
    report = (project.dir / "report.json").read_text()
    assert "***" in report and "Canary.Bird" not in report


def test_a_tree_that_holds_a_secret_is_not_kept_for_tests(project):
    flag = secret(project, "password = Canary.Bird\n")
    test = {"run": "true", "build_tree": True}
    project.component(secrets="s", run="cp /run/secrets/s .; touch /opt/a", test=test)
    project.digest(flag)
    project.assert_nowhere("Canary.Bird")


@pytest.mark.parametrize("place", ["made", "/tmp/made", "/opt/made", "/dev/null"])
def test_a_failed_tree_is_kept_only_without_a_secret(project, place):
    secret = f"id=token,src={project.write('../token', 'a-long-token-0123456789')}"
    pre = "export TOKEN=$(cat /run/secrets/token)"
    project.component(secrets=["token"], resume=True, pre=pre, run=f"echo $TOKEN >{place}; false")
    project.fails("exit status 1", "--secret", secret)
    project.assert_nowhere("a-long-token-0123456789")
    assert ("resumes in this build tree" in project.stderr) == (place == "/dev/null")


def test_a_ccache_that_holds_a_secret_is_emptied(builder):
    secret = f"id=token,src={builder.write('../token', 'another-long-token-0123456789')}"
    run = 'echo "char *t = \\"$(cat /run/secrets/token)\\";" >t.c; gcc -c t.c; touch /a'
    builder.recipe("components: " + json.dumps({"leaky": {"secrets": ["token"], "run": run}}))
    builder.digest("--secret", secret)
    assert "its ccache holds a secret" in builder.stderr
    assert not (builder.cache / "v1/ccache/leaky").exists()
