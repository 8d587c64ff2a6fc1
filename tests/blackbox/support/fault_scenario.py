"""A fault scenario: a build with every kind of input and output, and the invariants that must hold
after a fault has been injected into it."""

import contextlib
import json
import shutil
import urllib.error
import urllib.request
from pathlib import Path

from .image import TYPE, Image, digest_of, tar_of
from .registry import skopeo_copy
from .shell import sh, wait_until

RECIPE = """
    vars: {{WORD: one}}
    components:
      lib:
        source: {{git: "{git}"}}
        patches: [fix.patch]
        run: mkdir -p /opt/lib && cp -r . /opt/lib
      app:
        source: [{{url: "{url}"}}, {{path: local, to: local}}]
        needs: [lib]
        run: cat /opt/lib/word /opt/old/a data local/note >/opt/app; echo ${{{{ WORD }}}} >>/opt/app
        check: grep patched /opt/app
    files: [{{from: site.conf, to: /etc/site.conf}}]
"""


def processes_naming(text):
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if (
                text.encode()
                in (process / "environ").read_bytes() + (process / "mountinfo").read_bytes()
            ):
                found.append(process.name)
    return found


class FaultScenario:
    """All traffic passes through `proxy`, whose `tamper` function may change each reply."""

    def __init__(self, project, registry, busybox, git, web, proxy):
        self.project, self.registry, self.proxy, self.round = project, registry, proxy, 0
        skopeo_copy(f"oci:{busybox}", f"docker://{registry}/base:1")
        git.create().commit({"word": "plain\n", "deep/other": "other\n"})
        web.files["/data.tar"] = tar_of({"data": "downloaded\n" * 2000})
        hosts = {"v2": registry, "repo": git.server.host, "data.tar": web.host}
        proxy.tamper = lambda request, answer: answer

        def relay(request):
            with contextlib.suppress(OSError):  # the tool has gone
                answer = request.ask(hosts[request.path.split("/")[1]])
                request.reply(*proxy.tamper(request, answer))

        proxy.answer = relay
        proxy.handle_error = lambda *unused: None
        project.write("fix.patch", "--- a/word\n+++ b/word\n@@ -1 +1 @@\n-plain\n+patched\n")
        project.write("site.conf", "threads = 8\n")
        project.write("local/note", "local\n")
        recipe = RECIPE.format(git=f"{proxy.url}/repo", url=f"{proxy.url}/data.tar")
        project.recipe(recipe, base=f"{proxy.host}/base:1")
        self.clean = project.digest(*self.flags)
        self.files = {name: (project.dir / name).read_bytes() for name in ("app.lock", "app.tar")}

    @property
    def flags(self):
        outputs = [
            "oci:app.oci",
            "oci-archive:app.tar",
            f"docker://{self.proxy.host}/a{self.round}",
        ]
        return [*(f"--output={one}" for one in outputs), "--cache-to=oci:shared"]

    def forget_outputs(self):
        self.round += 1
        sh("rm", "-rf", "app.oci", "app.tar", "shared", cwd=self.project.dir)

    def reset(self, *, lock=False):
        self.forget_outputs()
        shutil.rmtree(self.project.cache / "v1", ignore_errors=True)
        (self.project.dir / "app.lock").unlink(missing_ok=True)
        if lock:
            self.project.write("app.lock", self.files["app.lock"])

    def start(self, **env):
        usual, self.project.env = self.project.env, self.project.env | env
        process = self.project.start("image", "--recipe", "app.yaml", *self.flags)
        self.project.env = usual
        return process

    def finish(self, process):
        """Waits for a build, which must give the clean digest or fail with an error message.
        Returns the messages of a failed build."""
        digest, messages = process.communicate(timeout=120)
        if process.returncode == 0:
            assert digest.strip() == self.clean, messages
            return ""
        assert process.returncode in (1, 2) and "error: " in messages, messages
        return messages

    def pushed(self):
        url = f"http://{self.registry}/v2/a{self.round}/manifests/latest"
        request = urllib.request.Request(url, headers={"Accept": TYPE + "manifest.v1+json"})
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as got:
                return digest_of(got.read())
        except urllib.error.HTTPError:
            return None

    def assert_outputs_are_whole(self):
        top, cache = self.project.dir, self.project.cache
        for name, content in self.files.items():
            assert not (top / name).exists() or (top / name).read_bytes() == content, name
        if (top / "app.oci").exists():
            assert Image(top / "app.oci").digest == self.clean
        assert self.pushed() in (None, self.clean)
        for blob in [*cache.glob("v1/blobs/[!.]*"), *top.glob("[!.]*/blobs/sha256/[!.]*")]:
            assert digest_of(blob.read_bytes()) == f"sha256:{blob.name}"
        for index in top.glob("shared/index.json"):
            json.loads(index.read_text())

    def assert_nothing_is_half_done(self):
        cache = self.project.cache
        wait_until(lambda: not processes_naming(f"{cache}\0"), "no process is left")
        assert f"{cache}/" not in Path("/proc/self/mountinfo").read_text()
        self.assert_outputs_are_whole()
        for record in cache.glob("v1/records/[!.]*"):
            json.loads(record.read_text())

    def assert_recovery(self):
        self.assert_nothing_is_half_done()
        assert self.project.digest(*self.flags) == self.clean == self.pushed()
        assert (self.project.dir / "app.oci").exists() and (self.project.dir / "app.tar").exists()
        self.assert_nothing_is_half_done()
