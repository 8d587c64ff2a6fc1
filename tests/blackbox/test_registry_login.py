import json

import pytest
from support.image import Image
from support.registry import TokenService, auths, skopeo_copy, skopeo_digest
from support.shell import certificate, sh

LOGIN = ("$oauthtoken", "pass:w0rd")
CREDS = ":".join(LOGIN)


def save_config(project, config):
    (project.home / ".docker").mkdir(exist_ok=True)
    (project.home / ".docker/config.json").write_text(json.dumps(config))


def log_in(project, host, login=LOGIN):
    save_config(project, auths(host, login))


def pushes(project, host):
    project.component(run="touch /x")
    digest = project.digest("--output", f"docker://{host}/app")
    project.assert_nowhere("w0rd")
    return skopeo_digest(f"docker://{host}/app", "--creds", CREDS) == digest


@pytest.fixture
def with_password(new_registry, scratch):
    sh("htpasswd", "-Bbc", scratch / "htpasswd", *LOGIN)
    return new_registry("basic", auth={"htpasswd": {"realm": "x", "path": f"{scratch}/htpasswd"}})


@pytest.fixture
def tokens(scratch, new_server):
    service = TokenService(scratch, new_server())
    service.server.login = LOGIN
    return service


@pytest.fixture
def with_tokens(new_registry, tokens):
    return new_registry("bearer", auth=tokens.auth)


@pytest.mark.parametrize("kind", ["with_password", "with_tokens"])
def test_a_login_from_dockers_config(project, request, kind):
    host = request.getfixturevalue(kind)
    project.recipe()
    project.fails("no credentials for .* were found", "--output", f"docker://{host}/app")
    log_in(project, host, ("ann", "wrong"))
    project.fails("credentials for .* were refused", "--output", f"docker://{host}/app")
    log_in(project, host)
    assert pushes(project, host)


@pytest.mark.parametrize("key", ["credHelpers", "credsStore", "registries.conf"])
def test_a_credential_helper(project, with_password, scratch, key):
    answer = json.dumps({"Username": LOGIN[0], "Secret": LOGIN[1]})
    helper = scratch / "docker-credential-site"
    helper.write_text(f"#!/bin/sh\n[ \"$1 $(cat)\" = 'get {with_password}' ] && echo '{answer}'\n")
    helper.chmod(0o755)
    project.env["PATH"] += f":{scratch}"
    save_config(project, {key: {with_password: "site"} if key == "credHelpers" else "site"})
    if key == "registries.conf":
        helpers = 'credential-helpers = ["containers-auth.json", "site"]'
        project.write(project.home / ".config/containers" / key, helpers)
    assert pushes(project, with_password)


def test_every_place_where_podman_or_docker_keeps_a_login(project, with_password):
    host, home = with_password, project.home
    project.env |= {"XDG_RUNTIME_DIR": f"{home}/run", "REGISTRY_AUTH_FILE": f"{home}/named.json"}
    project.write(home / ".docker/config.json", "")
    project.recipe()
    output = f"--output=docker://{host}/team/app"
    for name, config in [
        ("named.json", auths(host, LOGIN)),
        ("run/containers/auth.json", auths(f"{host}/team", LOGIN)),
        (".config/containers/auth.json", auths(f"{host}/team/app", LOGIN)),
        (".dockercfg", auths(f"http://{host}/v1/", LOGIN)["auths"]),
    ]:
        path = project.write(home / name, "\ufeff" + json.dumps(config))
        project.digest(output)
        path.unlink()
    for key in (f"{host}/te", f"{host}/team/app/deeper"):
        project.write(home / "named.json", json.dumps(auths(key, LOGIN)))
        project.fails("no credentials", output)
    project.env["DOCKER_AUTH_CONFIG"] = json.dumps(auths(host, LOGIN))
    project.digest(output)


def test_the_login_of_the_longest_namespace_wins(project, with_password):
    log_in(project, with_password, ("ann", "wrong"))
    project.env["XDG_CONFIG_HOME"] = str(project.home / "own")
    config = json.dumps(auths(f"{with_password}/app", LOGIN))
    project.write(project.home / "own/containers/auth.json", config)
    assert pushes(project, with_password)
    project.fails("came from .*/.docker/config.json", f"--output=docker://{with_password}/other")


def test_a_registry_token(project, with_tokens, tokens):
    token = tokens.sign(["repository:app:pull,push"])
    save_config(project, {"auths": {with_tokens: {"registrytoken": token}}})
    assert pushes(project, with_tokens)


def test_an_identity_token(project, with_tokens, tokens):
    save_config(project, {"auths": {with_tokens: {"identitytoken": tokens.REFRESH_TOKEN}}})
    assert pushes(project, with_tokens)


def test_a_token_that_expires_in_the_middle_of_a_push(project, with_tokens, web):
    expired = {}

    def expire(request):
        token = request.headers["Authorization"]
        if request.command in ("PATCH", "PUT") and request.command not in expired:
            expired[request.command] = token
        if token in expired.values():
            request.headers.replace_header("Authorization", "Bearer expired")
        request.reply(*request.ask(with_tokens))

    web.answer = expire
    log_in(project, web.host)
    assert pushes(project, web.host)
    assert len(expired) == 2


def test_a_mount_gets_a_token_for_both_repositories(project, with_tokens, busybox):
    skopeo_copy(project.base, f"docker://{with_tokens}/base", "--dest-creds", CREDS)
    log_in(project, with_tokens)
    project.recipe(base=f"{with_tokens}/base")
    project.digest("--output", f"docker://{with_tokens}/app")
    assert "pulling" not in project.stderr


def test_credentials_do_not_follow_a_redirect(project, with_tokens, web, new_server, busybox):
    skopeo_copy(project.base, f"docker://{with_tokens}/base", "--dest-creds", CREDS)
    storage, layer = new_server(), Image(busybox).manifest["layers"][0]
    storage.files["/blob"] = Image(busybox).blob(layer)

    def redirect(request):
        if layer["digest"] in request.path and request.headers["Authorization"]:
            request.reply(307, headers={"Location": storage.url + "/blob"})
        else:
            request.reply(*request.ask(with_tokens))

    web.answer = redirect
    log_in(project, web.host)
    project.recipe(base=f"{web.host}/base")
    assert project.build().read("/opt/old/a") == "a"
    assert ["Authorization" in request for request in storage.seen] == [False]


def test_tls_is_checked_unless_that_is_switched_off(project, new_registry, scratch):
    tls = certificate(scratch)
    output = ["--output", f"docker://{new_registry('tls', tls=tls)}/app"]
    project.recipe()
    project.fails("certificate.*SSL_CERT_FILE", *output)
    digest = project.digest(*output, "--tls-verify=false")
    project.env["SSL_CERT_FILE"] = str(tls[0])
    assert project.digest(*output) == digest == skopeo_digest(output[1])


def test_a_registry_with_a_name_needs_tls(project, new_registry):
    # libcurl gives every name under .localhost the loopback address.
    host = new_registry("plain").replace("127.0.0.1", "registry.localhost")
    project.recipe()
    project.fails("needs TLS, or --tls-verify=false", "--output", f"docker://{host}/app")
    assert project.digest("--output", f"docker://{host}/app", "--tls-verify=false")
