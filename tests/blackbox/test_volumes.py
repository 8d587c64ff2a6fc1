import pytest
from support.project import ORDINARY_ID


@pytest.mark.parametrize("subordinate_ids", [True, False])
@pytest.mark.parametrize("step", [[], ["--step", "one"]], ids=["image", "step"])
def test_writes_reach_the_host_as_the_users_own(project, subordinate_ids, step):
    project.become_ordinary(subordinate_ids)
    project.write("train.py", "old")
    project.recipe("user: ann\ncomponents: {one: {run: touch /one}}")
    script = "cat /new/work/train.py; mkdir /new/work/out; echo 1 >/new/work/out/loss"
    assert project.run(script, "--volume", ".:/new/work", *step) == "old"
    made = (project.dir / "out/loss").stat()
    assert (made.st_uid, made.st_gid, made.st_size) == (ORDINARY_ID, ORDINARY_ID, 2)


def test_files_folders_and_read_only_volumes_mix_in_any_order(project):
    for name in ["work/a", "data:1/b", "c"]:
        project.write(name, name)
    project.recipe("components: {one: {run: 'mkdir /opt/real -p; ln -s /opt/real /link'}}")
    volumes = ["data:1:/link/data/:ro", "c:/etc/hosts", "work:/link:rw", "c:/tmp/c:ro"]
    script = """
        cat /opt/real/a /link/data/b /tmp/c; echo new >/etc/hosts
        ! touch /link/data/x && ! echo >/tmp/c && ls /proc/self/fd | wc -l
    """
    output = project.run(script, *(f"--volume={volume}" for volume in volumes))
    assert output == "work/adata:1/bc4"
    assert (project.dir / "c").read_text() == "new\n"
    assert not (project.dir / "data:1/x").exists()


def test_a_read_only_volume_keeps_the_user_of_the_image(project):
    project.become_ordinary(subordinate_ids=True)
    project.recipe("user: ann")
    assert project.run("id -u", "--volume", ".:/work:ro") == "1000"


def test_a_working_tree_can_cover_the_source_of_a_step(project):
    project.component(source=project.source({"a": ""}), run="true")
    project.run("touch a.o", "--step", "one", "--volume", "src:/primusbuild/build/one")
    assert (project.dir / "src/a.o").exists()


@pytest.mark.parametrize(
    ("volumes", "code", "message"),
    [
        (["."], 2, "takes HOST:INSIDE"),
        ([".:work"], 2, "absolute path"),
        ([".:/"], 2, "absolute path"),
        ([".:/work:z"], 2, "HOST:INSIDE:ro"),
        (["absent:/work"], 2, "cannot mount absent: No such file"),
        ([".:/work", ".:/work/"], 2, "two volumes go to /work"),
        (["app.yaml:/etc"], 1, "at /etc.*a file only a file"),
    ],
)
def test_a_wrong_volume_is_explained(project, volumes, code, message):
    project.recipe()
    project.fails(message, *(f"--volume={text}" for text in volumes), "true", code=code, verb="run")
