"""Fronts that make docker-registry behave as a hosted registry does, by its manual and by its
users' reports. None has been compared with the real service.

    with run_registry(folder) as behind, run_hosted("ghcr", behind, login=("ann", "pw")) as front:
        push_to(front.host)
"""

import contextlib
import dataclasses
import json
import select
import threading
import urllib.parse

from .image import digest_of
from .web import Server, basic

MIB = 1 << 20
INDEX = "application/vnd.oci.image.index.v1+json"
LISTED_TYPES = {
    "application/vnd.oci.image.config.v1+json",
    "application/vnd.oci.image.layer.v1.tar+gzip",
    "application/vnd.oci.image.layer.v1.tar+zstd",
    "application/vnd.dev.cosign.simplesigning.v1+json",
    "application/vnd.dsse.envelope.v1+json",
    "application/vnd.in-toto+json",
    "text/spdx+json",
}


@dataclasses.dataclass(frozen=True)
class Profile:
    uses_tokens: bool = True
    largest_chunk: int = 0  # of a PATCH with a Content-Range
    smallest_chunk: int = 0  # of any but the last
    largest_request: int = 0
    takes_second_chunk: bool = True
    takes_streams: bool = True  # bodies with no Content-Length
    has_upload_status: bool = True
    has_stale_range: bool = False
    mounts: bool = True
    needs_a_layer: bool = False
    lists_media_types: bool = False
    has_referrers: bool = False
    commit_seconds: float = 0  # for a blob over 1 MiB
    gateway_seconds: float = 0  # after which a commit gets 504, and goes on
    throttles: bool = False  # the first GET of each manifest gets 429


PROFILES = {
    # ocx-sh/ocx#237, oras-project/rust-oci-client#37, GoogleContainerTools/jib#4301
    "ghcr": Profile(largest_chunk=4 * MIB, has_upload_status=False),
    # aws/containers-roadmap#876, #1459 and #2831, dotnet/sdk-container-builds#424
    "ecr": Profile(
        uses_tokens=False,
        smallest_chunk=5 * MIB,
        has_stale_range=True,
        mounts=False,
        needs_a_layer=True,
        has_referrers=True,
    ),
    # Artifact Registry's page on the Docker API, opencontainers/image-spec#1025
    "google": Profile(takes_second_chunk=False, needs_a_layer=True, has_referrers=True),
    # goharbor/harbor#23015 and #23016
    "azure": Profile(largest_request=20 * MIB, takes_streams=False, has_referrers=True),
    # ko-build/ko#660, sigstore/cosign#2479
    "quay": Profile(lists_media_types=True),
    # goharbor/harbor#9394 and #15729, with minutes made seconds
    "harbor": Profile(commit_seconds=1, gateway_seconds=0.5, has_referrers=True),
    # ocx-sh/ocx#480, moby/buildkit#3610
    "gitlab": Profile(lists_media_types=True),
    # Docker's page on pull limits, docker/roadmap#724
    "dockerhub": Profile(throttles=True),
}


def refusal(status, code, message):
    return status, json.dumps({"errors": [{"code": code, "message": message}]}).encode(), {}


class Front(Server):
    """`fault` gets each request first, and returns True if it has answered."""

    TOKEN = "a-token-of-the-front"

    def __init__(self, profile, registry, login=None):
        self.profile = PROFILES[profile] if isinstance(profile, str) else profile
        self.registry, self.fault = registry, lambda request: False
        self.chunks, self.referrers, self.throttled = {}, {}, set()
        super().__init__()
        self.login = login

    def answer(self, request):
        if self.fault(request):
            return
        path = urllib.parse.urlsplit(request.path).path
        if reply := self.check_login(request, path) or self.route(request, path):
            request.reply(*reply)

    def check_login(self, request, path):
        given = request.headers["Authorization"]
        if not self.login:
            return None
        if path == "/token" and given == basic(*self.login):
            return 200, json.dumps({"token": self.TOKEN}).encode(), {}
        if not self.profile.uses_tokens:
            wanted, challenge = basic(*self.login), 'Basic realm="test"'
        else:
            realm = f"http://{request.headers['Host']}/token"
            wanted, challenge = f"Bearer {self.TOKEN}", f'Bearer realm="{realm}",service="test"'
        return None if given == wanted else (401, b"", {"WWW-Authenticate": challenge})

    def route(self, request, path):
        if "/blobs/uploads/" in path:
            return self.upload(request, path)
        if "/manifests/" in path and request.command == "PUT":
            return self.put_manifest(request, path)
        if "/referrers/" in path and self.profile.has_referrers:
            listed = list(self.referrers.get(path, {}).values())
            index = {"schemaVersion": 2, "mediaType": INDEX, "manifests": listed}
            return 200, json.dumps(index).encode(), {"Content-Type": INDEX}
        is_pull = "/manifests/" in path and request.command == "GET"
        if is_pull and self.profile.throttles and path not in self.throttled:
            self.throttled.add(path)
            return refusal(429, "TOOMANYREQUESTS", "the pull rate limit is reached")
        return request.ask(self.registry)

    def upload(self, request, path):
        if request.command == "POST" and not self.profile.mounts:
            request.path = path
        if request.command in ("GET", "DELETE") and not self.profile.has_upload_status:
            return refusal(404 if request.command == "GET" else 405, "UNSUPPORTED", "no")
        if request.command == "PUT":
            return self.commit(request, sum(self.chunks.get(path, [])))
        if request.command == "PATCH":
            sizes = self.chunks.setdefault(path, [])
            if refused := self.check_chunk(request, sizes):
                return refused
            sizes.append(len(request.body))
        status, body, headers = request.ask(self.registry)
        headers = dict(headers)
        if self.profile.has_stale_range and self.chunks.get(path):
            headers["Range"] = f"0-{self.chunks[path][0] - 1}"
        return status, body, headers

    def check_chunk(self, request, earlier):
        profile, size = self.profile, len(request.body)
        if request.headers["Transfer-Encoding"] and not profile.takes_streams:
            return refusal(400, "CONTENT_LENGTH_INVALID", "a length is needed")
        if 0 < profile.largest_request < size:
            return 413, b"<html>Request Entity Too Large</html>", {}
        if request.headers["Content-Range"] and 0 < profile.largest_chunk < size:
            return refusal(416, "REQUESTED_RANGE_NOT_SATISFIABLE", "the request body is too large")
        if earlier and not profile.takes_second_chunk:
            return refusal(405, "UNSUPPORTED", "chunked uploads are not supported")
        if earlier and earlier[-1] < profile.smallest_chunk:
            return refusal(400, "BLOB_UPLOAD_INVALID", "a part but the last is too small")
        return None

    def commit(self, request, size):
        seconds = self.profile.commit_seconds * (size > MIB)
        if 0 < self.profile.gateway_seconds < seconds:
            threading.Event().wait(self.profile.gateway_seconds)
            request.reply(504, headers={"Connection": "close"})
            threading.Event().wait(seconds - self.profile.gateway_seconds)
            request.ask(self.registry)
        elif not seconds or not select.select([request.connection], [], [], seconds)[0]:
            return request.ask(self.registry)
        request.close_connection = True
        return None

    def put_manifest(self, request, path):
        manifest = json.loads(request.body)
        if self.profile.needs_a_layer and manifest.get("layers") == []:
            return refusal(405, "UNSUPPORTED", "Invalid parameter at 'ImageManifest'")
        parts = [manifest["config"], *manifest["layers"]] if "config" in manifest else []
        types = {part["mediaType"] for part in parts} | {manifest.get("artifactType")}
        if self.profile.lists_media_types and (unknown := types - LISTED_TYPES - {None}):
            return refusal(400, "MANIFEST_INVALID", f"unknown media type: {unknown}")
        status, body, headers = request.ask(self.registry)
        subject = manifest.get("subject", {}).get("digest")
        if status == 201 and subject and self.profile.has_referrers:
            digest = digest_of(request.body)
            listing = f"{path.rpartition('/manifests/')[0]}/referrers/{subject}"
            self.referrers.setdefault(listing, {})[digest] = {
                "mediaType": manifest["mediaType"],
                "artifactType": manifest.get("artifactType", manifest["config"]["mediaType"]),
                "digest": digest,
                "size": len(request.body),
            }
            headers.append(("OCI-Subject", subject))
        return status, body, headers


@contextlib.contextmanager
def run_hosted(profile, registry, login=None):
    """`profile` is a Profile or the name of one, and `registry` the host of a docker-registry."""
    front = Front(profile, registry, login)
    try:
        yield front
    finally:
        front.stop()
