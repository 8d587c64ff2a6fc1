"""registries.conf and its drop-in files."""

import pytest
from support.image import Image, tar_of, write_layout
from support.registry import skopeo_copy, skopeo_digest
from support.shell import certificate, sh


@pytest.fixture
def behind(new_registry, busybox):
    host = new_registry("behind")
    skopeo_copy(f"oci:{busybox}", f"docker://{host}/team/base:1")
    return host


@pytest.fixture
def new_front(new_server, behind):
    """Its /v2/SPACE/NAME is the registry's /v2/team/NAME."""

    def start(space="team"):
        def answer(request):
            request.path = request.path.replace(f"/v2/{space}/", "/v2/team/")
            request.reply(*request.ask(behind))

        server = new_server()
        server.answer = answer
        return server

    return start


@pytest.fixture
def own(project, new_front):
    """The registry that the recipe names."""
    server = new_front()
    project.recipe(base=f"{server.host}/team/base:1")
    return server


def configure(project, text, name="registries.conf"):
    return project.write(project.home / ".config/containers" / name, text)


def rule(prefix, *mirrors, more=""):
    tables = "".join(f"[[registry.mirror]]\nlocation = {mirror}\n" for mirror in mirrors)
    return f'[[registry]]\nprefix = "{prefix}"\nlocation = "{prefix}"\n{more}\n{tables}'


def test_a_pinned_base_comes_from_the_first_mirror_with_the_right_bytes(
    project, own, new_front, new_server, behind
):
    digest, lock = project.digest(), (project.dir / "app.lock").read_text()
    empty, lying, corrupt, good = new_server(), new_server(), new_server(), new_front("site/copy")
    lying.answer = lambda request: request.reply(200, b'{"layers": []}')

    def turn_blobs(request):
        status, body, headers = request.ask(behind)
        request.reply(status, body[::-1] if "/blobs/" in request.path else body, headers)

    corrupt.answer = turn_blobs
    mirrors = [f'"{one.host}/team"' for one in (empty, lying, corrupt)]
    configure(project, rule(f"{own.host}/team", *mirrors, f"'{good.host}/site/copy/'"))
    project.empty_cache()
    own.seen.clear()
    assert project.digest("--locked", "--output=oci:fresh") == digest
    assert Image(project.dir / "fresh").read("/opt/old/a") == "a"
    assert (project.dir / "app.lock").read_text() == lock
    assert not own.seen and len(lying.requests("GET", "/team/")) == 1
    assert corrupt.requests("GET", "/blobs/") and len(good.requests("GET", "/blobs/")) == 2


@pytest.mark.parametrize(
    ("of_registry", "of_mirror", "serves_tag", "serves_pin"),
    [
        ("", "", True, True),
        ("mirror-by-digest-only = true", "", False, True),
        ("", 'pull-from-mirror = "digest-only"', False, True),
        ("", 'pull-from-mirror = "tag-only"', True, False),
    ],
)
def test_a_mirror_serves_tags_or_digests(
    project, own, new_front, of_registry, of_mirror, serves_tag, serves_pin
):
    mirror = new_front()
    configure(project, rule(own.host, f'"{mirror.host}"\n{of_mirror}', more=of_registry))
    project.digest()
    assert bool(mirror.requests("GET", "/manifests/1")) == serves_tag == (not own.seen)
    project.empty_cache()
    mirror.seen.clear()
    project.digest("--locked")
    assert bool(mirror.seen) == serves_pin


def test_the_longest_prefix_and_the_last_drop_in_win_as_for_skopeo(project, own, behind, scratch):
    other = write_layout(scratch / "other", [tar_of({"other": ""})])
    skopeo_copy(f"oci:{other}", f"docker://{behind}/moved/base:1")
    table = '[[registry]]\nprefix = "{}"\nlocation = "{}"\ninsecure = true\n'.format
    decoys = [own.host, f"{own.host}/team", f"{own.host}/team/ba"]
    main = configure(project, "".join(table(one, f"{behind}/none") for one in decoys))
    configure(project, table(f"{own.host}/team", f"{behind}/none"), "registries.conf.d/1.conf")
    saved = f'# Ours.\r\nregistry = [\r\n {{prefix = "{own.host}/te\\u0061m", insecure = true,'
    saved += f" 'location' = '''{behind}/moved'''}}, # It moved.\r\n]\r\n[aliases]\r\n"
    configure(project, "\ufeff" + saved, "registries.conf.d/2.conf")
    configure(project, "not TOML", "registries.conf.d/3.conf.bak")
    project.verb("lock")
    assert project.pins["base"][0]["digest"] == skopeo_digest(f"docker://{behind}/moved/base:1")
    assert not own.seen
    # skopeo takes no byte order mark.
    configure(project, saved, "registries.conf.d/2.conf")
    inspect = ["--registries-conf", main, "inspect", f"docker://{own.host}/team/base:1"]
    assert project.pins["base"][0]["digest"] in sh("skopeo", *inspect, env=project.env)


def test_a_blocked_registry_gets_no_request_but_its_mirror_serves(project, own, new_front):
    name = own.host.replace("127.0.0.1", "registry.localhost")
    project.recipe(base=f"{name}/team/base:1")
    blocked = '[[registry]]\nprefix = "*.localhost"\nblocked = true\n'
    project.env["CONTAINERS_REGISTRIES_CONF"] = str(project.write("site.conf", blocked))
    project.fails(r"\*.localhost is blocked by .*site.conf")
    project.write("site.conf", f'{blocked}mirror = [{{location = "{new_front().host}"}}]')
    assert project.build().read("/opt/old/a") == "a"
    project.fails("is blocked by", f"--output=docker://{name}/team/app")
    assert not own.seen


def test_insecure_holds_for_one_place_and_pushes_are_not_moved(
    project, own, new_registry, scratch, busybox
):
    host = new_registry("tls", tls=certificate(scratch))
    skopeo_copy(f"oci:{busybox}", f"docker://{host}/team/base:1")
    configure(project, rule(own.host, f'"{host}"', more="insecure = true"))
    project.verb("lock")
    assert "is skipped" in project.stderr and "certificate" in project.stderr
    configure(project, rule(own.host, f'"{host}"\ninsecure = true'))
    project.empty_cache()
    own.seen.clear()
    project.digest(f"--output=docker://{own.host}/team/app")
    assert own.requests("PUT", "/manifests/") and not own.requests("GET", "/base/")
    configure(project, f"[registries.insecure]\nregistries = ['{host}']\n")
    assert project.digest(f"--output=docker://{host}/app") == skopeo_digest(f"docker://{host}/app")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[[registry]]\nlocation = a.test", ":2: a value is expected"),
        ('\n\nx = "open', ":3: a string has no closing quote"),
        ("[registry]\nlocation = 'a.test'", r": write \[\[registry\]\]"),
        ("[[registry]]\nlocation = 'https://a.test'", ".*with no http"),
        ("[[registry]]\nlocation = 'a.test'\nblocked = 'true'", ".*true or false"),
        (rule("a.test", "'b.test'\npull-from-mirror = 'tags'"), '.*not "tags"'),
    ],
)
def test_a_fault_is_named_with_its_file(project, web, text, message):
    project.recipe(base=f"{web.host}/base")
    configure(project, text)
    project.fails(f"registries.conf{message}")
