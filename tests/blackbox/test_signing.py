"""--sign, judged by cosign. Its proxy is a server of the test, which shows any call that leaves."""

import base64
import json
import os
import subprocess

import pytest
from support.hosted import run_hosted
from support.image import Image
from support.platforms import BOTH
from support.project import ORDINARY_ID
from support.registry import log_in
from support.shell import certificate, program, sh

LOGIN, PASSWORD = ("ann", "the-registrys-password"), "the-keys-password"


@pytest.fixture
def outside(project, web):
    project.env |= {"HTTPS_PROXY": web.url, "HTTP_PROXY": web.url}
    yield
    assert not web.seen


@pytest.fixture
def signer(project, outside):
    project.env["PATH"] += f":{os.path.dirname(program('cosign'))}"
    project.env["COSIGN_PASSWORD"] = PASSWORD
    sh("cosign", "generate-key-pair", cwd=project.dir, env=project.env)
    return project


def verify_all(project, verb, reference, *flags):
    flags = ["--key=cosign.pub", "--insecure-ignore-tlog", *flags]
    said = sh("cosign", verb, *flags, reference, cwd=project.dir, env=project.env)
    return [json.loads(line) for line in said.splitlines()]


def verify(project, verb, reference, *flags):
    (answer,) = verify_all(project, verb, reference, *flags)
    return answer


@pytest.mark.extended
def test_an_index_and_both_of_its_images_are_signed(signer, new_registry):
    name = f"{new_registry('registry')}/app"
    signer.recipe("files: [{from: cosign.pub, to: /key}]", base="scratch")
    flags = [BOTH, f"--output=docker://{name}:1", "--sign=cosign.key", "--attest", "--sbom=s.json"]
    result = signer.result("image", *flags)
    assert signer.digest(*flags) == result["digest"]

    def predicates(reference, kind="spdxjson"):
        envelopes = verify_all(signer, "verify-attestation", reference, f"--type={kind}")
        found = [json.loads(base64.b64decode(one["payload"]))["predicate"] for one in envelopes]
        return sorted(found, key=str)

    signed = verify(signer, "verify", f"{name}:1")[0]
    assert signed["critical"]["image"]["docker-manifest-digest"] == result["digest"]
    documents = []
    for platform, digest in result["platforms"].items():
        assert verify(signer, "verify", f"{name}@{digest}")
        written = json.loads((signer.dir / f"s-{platform[6:]}.json").read_text())
        assert digest[7:] in str(written)
        documents += predicates(f"{name}@{digest}")
        assert documents[-1] == written
    assert predicates(f"{name}:1") == sorted(documents, key=str) and len(documents) == 2
    made = [one["buildDefinition"] for one in predicates(f"{name}:1", "slsaprovenance1")]
    assert {one["externalParameters"]["platform"] for one in made} == set(result["platforms"])


@pytest.mark.parametrize(
    "profile",
    ["ghcr", *(pytest.param(name, marks=pytest.mark.extended) for name in ("ecr", "gitlab"))],
)
def test_cosign_accepts_the_image_and_its_attestations(signer, new_registry, servers, profile):
    behind = new_registry("behind")
    front = servers.enter_context(run_hosted(profile, behind, LOGIN))
    # cosign by itself reads neither this file nor a login for a namespace.
    log_in(signer, f"{front.host}/team", LOGIN, ".config/containers/auth.json")
    signer.component(source={"path": "."}, run="(env; cat /proc/*/environ || :) >/env; ls >/seen")
    flags = ["--sign=cosign.key", "--attest", "--sbom=sbom.json", "--provenance=slsa.json"]
    digest = signer.digest(f"--output=docker://{front.host}/team/app", "--output=oci:out", *flags)
    signer.assert_nowhere(PASSWORD)
    signer.assert_nowhere(LOGIN[1])
    image = Image(signer.dir / "out")
    assert PASSWORD not in image.read("/env") and "cosign.key" not in image.read("/seen")

    (signed,) = verify(signer, "verify", f"{behind}/team/app")
    assert signed["critical"]["image"]["docker-manifest-digest"] == digest
    for kind, name in [("spdxjson", "sbom.json"), ("slsaprovenance1", "slsa.json")]:
        envelope = verify(signer, "verify-attestation", f"{behind}/team/app", f"--type={kind}")
        statement = json.loads(base64.b64decode(envelope["payload"]))
        written = json.loads((signer.dir / name).read_text())
        assert statement["predicate"] == written.get("predicate", written)
        assert statement["subject"][0]["digest"] == {"sha256": digest[7:]}
    referrer = front.requests("PUT", "/manifests/sha256:")[-1]["path"].rpartition("/")[2]
    assert verify(signer, "verify", f"{behind}/team/app@{referrer}")


@pytest.mark.extended
@pytest.mark.parametrize("trust", ["certs.d", "--tls-verify=false"])
def test_build_signs_over_tls_with_a_key_from_a_variable(signer, new_registry, scratch, trust):
    tls = certificate(scratch)
    host = new_registry("tls", tls=tls)
    if trust == "certs.d":
        signer.write(signer.home / f".config/containers/certs.d/{host}/ca.crt", tls[0].read_text())
    signer.env["KEY"] = (signer.dir / "cosign.key").read_text()
    signer.write("Dockerfile", "FROM scratch\nCOPY cosign.pub /\n")
    flags = ["--push", "-t", f"{host}/app:1", "-t", f"{host}/app:2", "--sign=env://KEY"]
    signer.call("build", *flags, *[trust] * (trust != "certs.d"), ".")
    assert len(verify(signer, "verify", f"{host}/app:2", "--allow-insecure-registry")) == 1
    sh("cosign", "generate-key-pair", "--output-key-prefix=other", cwd=signer.dir, env=signer.env)
    other = [program("cosign"), "verify", "--key=other.pub", "--insecure-ignore-tlog"]
    other += ["--allow-insecure-registry", f"{host}/app:2"]
    done = subprocess.run(other, cwd=signer.dir, env=signer.env, capture_output=True, check=False)
    assert b"no matching signatures" in done.stderr


@pytest.mark.extended
def test_a_key_that_cannot_sign_is_found_before_the_build(signer, new_server):
    registry = new_server()
    signer.component(run="echo it has run; exit 1")
    output = f"--output=docker://{registry.host}/app"
    signer.refuses("--sign needs --output docker://", "--sign=cosign.key")
    signer.refuses("no such file", output, "--sign=absent.key")
    signer.refuses("takes a private key", output, "--sign=cosign.pub")
    del signer.env["COSIGN_PASSWORD"]
    signer.refuses("decryption failed.*COSIGN_PASSWORD", output, "--sign=cosign.key")
    assert not registry.seen


def test_a_missing_cosign_is_found_before_the_build(project, web):
    project.component(run="exit 1")
    project.env["PATH"] = str(project.home)
    project.refuses("--sign needs cosign", f"--output=docker://{web.host}/app", "--sign=a.key")


def test_only_cosign_gets_the_password_and_its_failure_fails_the_build(project, new_registry):
    host = new_registry("registry")
    for name, text in [
        ("cosign", 'case "$*" in sign*--key*) echo no room; exit 1; esac'),
        ("docker-credential-site", "echo not found; exit 1"),
    ]:
        noted = f'echo "{name} ${{COSIGN_PASSWORD-unset}}" >>{project.top}/calls'
        project.write(project.home / name, f"#!/bin/sh\n{noted}\n{text}\n", 0o755)
    project.write(project.home / ".docker/config.json", '{"credsStore": "site"}')
    project.env |= {"PATH": f"{project.home}:{project.env['PATH']}", "COSIGN_PASSWORD": PASSWORD}
    project.recipe()
    project.fails("no room.*pushed, but not signed", f"--output=docker://{host}/app", "--sign=key")
    calls = set((project.top / "calls").read_text().splitlines())
    assert calls - {"cosign unset"} == {f"cosign {PASSWORD}", "docker-credential-site unset"}


@pytest.mark.extended
def test_an_ordinary_user_signs(signer, new_registry, servers):
    front = servers.enter_context(run_hosted("ghcr", new_registry("behind"), LOGIN))
    log_in(signer, front.host, LOGIN)
    signer.become_ordinary(subordinate_ids=True)
    os.chown(signer.dir / "cosign.key", ORDINARY_ID, ORDINARY_ID)
    signer.component(run="(cat /proc/*/environ || :) >/env")
    flags = [f"--output=docker://{front.host}/app", "--output=oci:out", "--attest"]
    signer.digest(*flags, "--sign=cosign.key")
    assert PASSWORD not in Image(signer.dir / "out").read("/env")
    assert verify(signer, "verify", f"{front.registry}/app")
