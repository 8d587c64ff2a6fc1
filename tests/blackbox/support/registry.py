"""Debian's docker-registry on loopback, and a token service that it trusts."""

import base64
import contextlib
import json
import subprocess
import time
import urllib.parse
import uuid

from .shell import certificate, daemon, free_port, program, sh
from .web import basic


@contextlib.contextmanager
def run_registry(folder, auth=None, tls=None):
    port = free_port()
    config = {
        "version": "0.1",
        "storage": {"filesystem": {"rootdirectory": str(folder / "storage")}},
        "http": {"addr": f"127.0.0.1:{port}"},
    }
    if auth:
        config["auth"] = auth
    if tls:
        config["http"]["tls"] = {"certificate": str(tls[0]), "key": str(tls[1])}
    folder.mkdir()
    (folder / "config.yml").write_text(json.dumps(config))
    with daemon([program("docker-registry"), "serve", folder / "config.yml"], port, folder / "log"):
        yield f"127.0.0.1:{port}"


def skopeo_copy(source, destination, *flags):
    plain = ["--src-tls-verify=false", "--dest-tls-verify=false"]
    sh("skopeo", "--insecure-policy", "copy", *plain, *flags, source, destination)


def skopeo_digest(reference, *flags):
    return json.loads(sh("skopeo", "inspect", "--tls-verify=false", *flags, reference))["Digest"]


def auths(key, login):
    return {"auths": {key: {"auth": basic(*login).split()[1]}}}


def log_in(project, key, login, file=".docker/config.json"):
    project.write(project.home / file, json.dumps(auths(key, login)))


def encode(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=")


class TokenService:
    """Grants every scope that is asked for, to the server's login or to its refresh token."""

    REFRESH_TOKEN = "a-refresh-token"

    def __init__(self, folder, server):
        self.server = server
        self.pem, self.key = certificate(folder)
        trust = {"issuer": "test", "service": "test", "rootcertbundle": str(self.pem)}
        self.auth = {"token": {"realm": server.url + "/token", **trust}}
        server.answer = self.answer

    def answer(self, request):
        query = urllib.parse.parse_qs(request.body.decode() or request.path.partition("?")[2])
        refreshes = query.get("refresh_token") == [self.REFRESH_TOKEN]
        if refreshes or request.has_login(self.server.login):
            token = self.sign(" ".join(query.get("scope", [])).split())
            field = "access_token" if refreshes else "token"
            request.reply(200, json.dumps({field: token}).encode())

    def sign(self, scopes):
        access = [
            {"type": kind, "name": name, "actions": actions.split(",")}
            for kind, name, actions in (scope.split(":") for scope in scopes)
        ]
        now = int(time.time())
        header = {
            "typ": "JWT",
            "alg": "RS256",
            "x5c": ["".join(self.pem.read_text().split()[2:-2])],
        }
        claims = {"iss": "test", "aud": "test", "nbf": now - 60, "exp": now + 600, "access": access}
        claims["jti"] = str(uuid.uuid4())
        text = b".".join(encode(json.dumps(part).encode()) for part in (header, claims))
        signer = [program("openssl"), "dgst", "-sha256", "-sign", self.key]
        return (text + b"." + encode(subprocess.check_output(signer, input=text))).decode()
