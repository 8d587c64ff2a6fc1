import json

import pytest


def test_help_lists_the_verbs_and_each_verb_its_flags(project):
    usage = project.call("--help")
    for verb in ["image", "lock", "fetch", "plan", "run"]:
        assert f"  {verb} " in usage
        assert "--recipe FILE" in project.call(verb, "--help")
    assert "--update" in project.call("help", "lock")
    assert project.call("--version").startswith("primusbuild 0.")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("imag", "did you mean image?"),
        ("image", "needs --recipe"),
        ("image app.yaml", "a recipe goes after --recipe"),
        ("image --recipe", "needs a value"),
        ("image --recipe absent.yaml", "there is no recipe absent.yaml"),
        ("image --recipe app.yaml --ofline", "did you mean --offline?"),
        ("image --recipe app.yaml --jobs 0", "--jobs takes a number"),
        ("image --recipe app.yaml --set A", "VAR=VALUE"),
        ("image --recipe app.yaml --set A=1", "declares no such variable"),
        ("image --recipe app.yaml --arch gfx94x", "did you mean gfx942?"),
        ("image --recipe app.yaml --compression xz", "gzip or zstd"),
        ("image --recipe app.yaml --output somewhere", "is not an output"),
        ("image --recipe app.yaml --max-layer-size 10X", "expected a size"),
        ("image --recipe app.yaml --cache-to type=registry", "is no cache"),
        ("image --recipe app.yaml --executor pbs", "takes local or slurm"),
        ("lock --recipe app.yaml --update nothing", "unknown component"),
        ("lock --recipe app.yaml --update --locked", "leave out one"),
        ("run --recipe app.yaml --step nothing", "has none named"),
    ],
)
def test_a_wrong_call_exits_2_with_its_cure(project, words, message):
    project.recipe()
    assert project.call(*words.split(), code=2) == ""
    assert message in project.stderr


def test_stdout_holds_only_the_result(project):
    project.component(run="echo noise; touch /made")
    digest = project.verb("image").strip()
    assert "one: built in" in project.stderr
    result = json.loads(project.verb("image", "--json"))
    assert result["digest"] == digest == project.build().digest
    assert {"name": "one", "status": "cached", "seconds": 0} in result["steps"]


def test_a_shipped_recipe_is_found_from_any_folder_and_locks_there(project):
    project.call("lock", "--recipe", "uep.yaml", "--locked", code=1)
    assert "there is no lock file uep.lock" in project.stderr
    assert "comm: will build" in project.call("plan", "--recipe", "uep.yaml")
    assert "comm: will build" in project.call("plan", "--recipe", "uep-cuda.yaml")
