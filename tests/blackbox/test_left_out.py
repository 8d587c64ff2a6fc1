"""/tmp, caches and logs do not ship. Getting rid of what the base has there works all the same."""

import pytest
from support.bases import busybox_tar
from support.image import tar_of, write_layout

PLACES = ["tmp/key", "tmp/a/key", "root/.cache/pip/key", "root/.cache/hub/token", "etc/machine-id"]
PLACES += ["var/log/dpkg.log", "etc/resolv.conf"]
WAYS = {
    "deleted": "rm $1",
    "emptied": ": >$1",
    "replaced by a folder": "rm $1; mkdir $1",
}


@pytest.fixture
def littered(project, scratch):
    litter = tar_of({**dict.fromkeys(PLACES, "canary"), "tmp/stays": "stays"})
    project.base = f"oci:{write_layout(scratch / 'littered', [busybox_tar(), litter])}"
    return project


def with_canary(root):
    files = [path for path in root.rglob("*") if path.is_file() and not path.is_symlink()]
    return [path for path in files if path.read_bytes() == b"canary"]


@pytest.mark.parametrize("way", WAYS)
def test_a_file_of_the_base_can_be_got_rid_of_anywhere(littered, way):
    each = f"for place in {' '.join(PLACES)}; do change /$place; done"
    littered.component(run=f"change() {{ {WAYS[way]}; }}; {each}; touch /tmp/new")
    root = littered.build().root
    assert not with_canary(root)
    assert (root / "tmp/stays").exists() and not (root / "tmp/new").exists()
    assert (root / "tmp").stat().st_mode & 0o7777 == 0o1777


def test_a_folder_that_is_made_anew_does_not_bring_back_what_it_held(littered):
    again = "rm -r /tmp/a /root/.cache; mkdir -p /tmp/a /root/.cache/pip"
    littered.component(run=f"{again}; echo new | tee /tmp/a/key /root/.cache/pip/key")
    left = {path.name for path in with_canary(littered.build().root)}
    assert left == {"key", "machine-id", "dpkg.log", "resolv.conf"}
    assert littered.run("find /tmp /root -name key") == "/tmp/key"


def test_weights_are_dropped_aloud_and_can_be_kept(project):
    write = (
        "cd /root; mkdir -p .cache/hub .cache/pip; echo w | tee .cache/hub/w .cache/pip/w /opt/w"
    )
    project.component(run=write)
    for _ in range(2):
        assert not (project.build().root / "root/.cache").exists()
        assert "one: warning: what it wrote to /root/.cache/hub is not" in project.stderr
        assert "keep_cache: [hub]" in project.stderr and "pip" not in project.stderr
    for spelling in ["hub", "/root/.cache/hub/"]:
        project.component(run=write, keep_cache=spelling)
        assert [path.name for path in (project.build().root / "root/.cache").iterdir()] == ["hub"]
        assert "warning" not in project.stderr
    project.component(run=write, keep_cache="/var/cache")
    project.refuses("keep_cache takes names in /root/.cache")


def test_a_model_of_the_base_is_not_half_updated(littered):
    littered.component(run="cd /root/.cache/hub; echo new | tee token")
    assert littered.build().read("/root/.cache/hub/token") == "canary"
    assert "what it wrote to /root/.cache/hub is not" in littered.stderr


def test_the_warning_gives_no_secret_away(project):
    value = "a-long-token-0123456789"
    secret = f"id=t,src={project.write('../token', value)}"
    run = "mkdir -p /root/.cache; echo x >/root/.cache/$(cat /run/secrets/t)"
    project.component(run=run, secrets=["t"])
    project.digest("--secret", secret)
    assert "what it wrote to /root/.cache/*" in project.stderr and value not in project.stderr
    records = [path for path in (project.cache / "v1/records").rglob("*") if path.is_file()]
    assert records and not any(value in path.read_text() for path in records)
