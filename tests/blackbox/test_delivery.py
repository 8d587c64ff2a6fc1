"""Matrices, secrets, split layers, squashfs and attestations."""

import json
import urllib.request

import pytest
from support.image import Image
from support.shell import program, sh

MATRIX = """
    vars: {FRAMEWORK: torch, REF: main}
    matrix: {FRAMEWORK: [torch, jax], arch: {amd: [gfx942, gfx950], nvidia: sm_90}}
    components:
      core: {run: 'echo "${{ arch.all }}" > /opt/core'}
      ext: {when: {FRAMEWORK: torch}, source: {git: 'URL'}, run: cp a /opt/ext}
      last: {after: ext, source: {path: .}, run: 'echo ${{ FRAMEWORK }} * > /opt/last'}
"""
SETTINGS = """
    components:
      one: {run: rm -r /opt/old/deep; echo new > /etc/environment; ln /etc/environment /opt/link}
    env: {GREETING: "it's a $HOME `day`"}
    workdir: /opt
    entrypoint: [sh, -c, 'echo "$GREETING|$0"']
    cmd: [two words]
"""


def test_a_matrix_builds_each_variant_and_shares_their_steps(project, git):
    repository = git.create()
    repository.commit({"a": "a"})
    project.recipe(MATRIX.replace("URL", repository.url))

    def build(*flags):
        variants = json.loads(project.verb("image", "--json", *flags))["variants"]
        return {
            one["name"]: {s["name"] for s in one["steps"] if s["status"] == "built"}
            for one in variants
        }

    outputs = ["--output=oci:app.oci", "--output=oci-archive:app.tar"]
    built = build(*outputs)
    assert list(built) == ["torch-amd", "torch-nvidia", "jax-amd", "jax-nvidia"]
    assert ["core" in steps for steps in built.values()] == [True, True, False, False]
    image = Image(project.dir / "app.oci", "jax-nvidia")
    assert (image.read("opt/core"), image.read("opt/last")) == ("sm_90\n", "jax app.yaml\n")
    assert "ext" not in image.steps
    assert (project.dir / "app-torch-amd.tar").exists()
    lock = (project.dir / "app.lock").read_text()
    assert build(*outputs, "--set=FRAMEWORK=jax", "--arch=amd") == {"jax-amd": set()}
    assert not any(build(*outputs, "--locked").values())
    assert (project.dir / "app.lock").read_text() == lock
    project.fails("run takes one variant", verb="run", code=2)
    project.edit("after: ext", "needs: ext")
    project.refuses("last needs ext, which its `when` leaves out", "--set=FRAMEWORK=jax")


def test_a_secret_reaches_its_step_and_nothing_else(project, scratch):
    (scratch / "token").write_text("hunter2-hunter2\n")
    flag = f"--secret=id=token,src={scratch}/token"
    project.recipe("""
        components:
          one: {secrets: token, run: 'cat /run/secrets/token; wc -c < /run/secrets/token > /opt/n'}
          two: {needs: one, run: test ! -e /run/secrets}
    """)
    project.refuses("pass --secret id=token,src=FILE")
    image = project.build(flag)
    assert list(image.layer("one")) == ["opt", "opt/n"]
    assert (image.read("opt/n"), project.log("one")) == ("16\n", "*" * 15 + "\n")
    project.assert_nowhere("hunter2")
    (scratch / "token").write_text("another-secret")
    assert project.digest(flag) == project.digest() == image.digest
    for content in ["another-secret", "ab\0binary-key", "TOKEN=hf_0123456789abcdef\nOTHER=1"]:
        (scratch / "token").write_text(content)
        project.component(secrets="token", run="head -n1 /run/secrets/token > /opt/n")
        project.fails("/opt/n holds a secret", flag)
    project.component(secrets="token", run=". /run/secrets/token; ln -s $TOKEN /opt/link")
    project.fails("a symlink holds a secret", flag)


def test_a_large_layer_is_split_and_unpacks_to_the_same_tree(project):
    project.component(owner="7:8", run="""
        rm -r /opt/old; mkdir -m 750 /opt/many; cd /opt/many
        for n in 1 2 3 4 5; do head -c 700000 /dev/urandom > $n; done
        ln 1 z-link; ln -s 2 soft; mkdir empty
    """)  # fmt: skip
    listing = ["-mindepth", "1", "-printf", r"%P %y %m %U:%G %n %l\n"]
    whole = project.build().root
    image = project.build("--max-layer-size=1.5M")
    assert image.steps.count("one") == 3
    assert max(layer["size"] for layer in image.manifest["layers"][1:]) <= 1_500_000
    assert sorted(sh("find", whole, *listing).split("\n")) == sorted(
        sh("find", image.root, *listing).split("\n")
    )
    sh("diff", "-r", "--no-dereference", whole, image.root)
    project.edit("700000", "1700000")
    project.fails("/opt/many/1 takes .* cannot be split", "--max-layer-size=1.5M")


def test_squashfs_has_the_files_and_the_settings_of_enroot(project, scratch):
    project.recipe(SETTINGS)
    image = project.build("--output=squashfs:app.sqsh", "--output=oci:app.oci")
    first, root = (project.dir / "app.sqsh").read_bytes(), scratch / "root"
    sh("unsquashfs", "-d", root, project.dir / "app.sqsh")
    sh("diff", "-r", root / "opt", image.root / "opt")
    assert "GREETING=it's a $HOME `day`\n" in (root / "etc/environment").read_text()
    start = ["unshare", "-r", f"--root={root}", "/bin/sh", "/etc/rc"]
    assert sh(*start, env={"PATH": "/bin", "GREETING": "hi"}) == "hi|two words"
    project.empty_cache()
    project.digest("--output=squashfs:app.sqsh")
    assert (project.dir / "app.sqsh").read_bytes() == first


def test_pyxis_can_turn_the_entrypoint_off(project, scratch):
    """It gives every task the variables of one start, which has none of Slurm's."""
    project.write("boot", "exit 0\n")
    project.recipe("hooks: [default]\nworkdir: /opt\nfiles: [{from: boot, to: /etc/rc.local}]")
    project.digest("--output=squashfs:app.sqsh")
    root = scratch / "root"
    sh("unsquashfs", "-d", root, project.dir / "app.sqsh")
    start = ["unshare", "-r", f"--root={root}", "/bin/sh", "/etc/rc", "sh", "-c", "pwd; env"]
    env = {"PATH": "/usr/local/bin:/bin"}
    assert "NNODES=1" in sh(*start, env=env)
    (root / "etc/rc.local").write_text('exec "$@"\n')
    said = sh(*start, env=env)
    assert said.startswith("/opt\n") and "NNODES" not in said and "OLDPWD" not in said


@pytest.mark.extended
def test_apptainer_runs_the_squashfs(project):
    project.recipe(SETTINGS)
    project.digest("--output=squashfs:app.sqsh")
    apptainer = ["unshare", "--map-root-user", program("apptainer"), "run", "--unsquash"]
    said = sh(*apptainer, project.dir / "app.sqsh", "given")
    assert said == "it's a $HOME `day`|given"


def attest(project, git, *flags):
    repository = git.create()
    commit = repository.commit({"a": "1\n"})
    project.write("fix.patch", "--- a/a\n+++ b/a\n@@ -1 +1 @@\n-1\n+2\n")
    project.component(
        "gfx942", source={"git": repository.url}, patches="fix.patch", run="cp a /opt"
    )
    return commit, project.digest("--sbom=sbom.json", "--provenance=slsa.json", *flags)


def test_a_bill_and_provenance_are_written_and_attached(project, git, new_registry):
    registry = new_registry("registry")
    commit, digest = attest(project, git, "--attest", f"--output=docker://{registry}/app")
    bill, slsa = (
        json.loads((project.dir / name).read_text()) for name in ["sbom.json", "slsa.json"]
    )
    packages = {package["name"]: package for package in bill["packages"]}
    assert (packages["one"]["versionInfo"], packages["one"]["comment"]) == (
        commit,
        "GPU archs: gfx942",
    )
    checksum = sh("sha256sum", project.dir / "fix.patch").split()[0]
    assert packages["fix.patch"]["checksums"][0]["checksumValue"] == checksum
    assert slsa["subject"][0]["digest"] == {"sha256": digest[7:]}
    inputs = slsa["predicate"]["buildDefinition"]["resolvedDependencies"]
    assert {"gitCommit": commit} in [one["digest"] for one in inputs]

    def get(path, kind="manifest"):
        headers = {"Accept": f"application/vnd.oci.image.{kind}.v1+json"}
        with urllib.request.urlopen(
            urllib.request.Request(f"http://{registry}/v2/app/{path}", headers=headers)
        ) as answer:
            return json.load(answer)

    project.digest("--attest", f"--output=docker://{registry}/app")
    entries = get(f"manifests/{digest.replace(':', '-')}", "index")["manifests"]
    manifests = [get(f"manifests/{entry['digest']}") for entry in entries]
    assert {one["subject"]["digest"] for one in manifests} == {digest}
    assert [get(f"blobs/{one['layers'][0]['digest']}") for one in manifests] == [bill, slsa]


@pytest.mark.extended
def test_the_spdx_tools_accept_the_bill_of_a_real_image(project, git):
    attest(project, git)
    sh("pyspdxtools", "--infile", project.dir / "sbom.json")
    project.use_host_network_settings()
    project.recipe("packages: {apt: python3-pip, pip: six}", base="debian:bookworm")
    project.digest("--sbom=sbom.json")
    sh("pyspdxtools", "--infile", project.dir / "sbom.json")
    text = (project.dir / "sbom.json").read_text()
    assert all(
        name in text
        for name in ["pkg:deb/debian/libc6@", "pkg:deb/debian/python3-pip@", "pkg:pypi/six@"]
    )
