"""The bill of materials lists what the base has installed."""

import json
import sqlite3

import pytest
from support.image import folder, symlink, tar_of, write_layout
from support.shell import program, sh

STATUS = """Package: libc6
Status: install ok installed
Architecture: amd64
Version: 1:2.35+x
Description: a library
 Version: 9

Package: removed
Status: deinstall ok config-files
Version: 1
"""
SPEC = "Name: {}\nVersion: 1.2\nRelease: 3.el9\nBuildArch: noarch\nSummary: x\nLicense: x\n{}"


def purls(project):
    bill = json.loads((project.dir / "sbom.json").read_text())
    references = [one for package in bill["packages"] for one in package.get("externalRefs", [])]
    return sorted(one["referenceLocator"] for one in references)


def test_debs_and_python_packages_as_a_container_sees_them(project, scratch):
    site = "opt/venv/lib/python3.12/site-packages"
    lower = {
        "usr/lib/os-release": 'NAME="Ubuntu"\nID=ubuntu\nID_LIKE=debian\n',
        "etc/os-release": symlink("../usr/lib/os-release"),
        "var/lib/dpkg/status": "Package: replaced\nVersion: 1\n",
        f"{site}/old-1.dist-info/METADATA": "Name: old\nVersion: 1\n",
        f"{site}/gone.egg-info": "Name: gone\nVersion: 1\n",
    }
    upper = {
        "var/lib/dpkg/status": STATUS,
        "var/lib/dpkg/status.d/tzdata": "Package: tzdata\nVersion: 2024a\nArchitecture: all\n",
        f"{site}/.wh.old-1.dist-info": "",
        f"{site}/.wh.gone.egg-info": "",
        f"{site}/a-2.dist-info/METADATA": "Name: A_b\r\nVersion: 2+rocm\r\n\r\nName: prose\n",
        "opt/venv/lib64": symlink("lib"),
        "usr/lib/python3/dist-packages/egg.egg-info/PKG-INFO": "Name: egg\nVersion: 3\n",
        "usr/lib/python3/dist-packages/flat.egg-info": "Name: flat\nVersion: 4\n",
    }
    project.recipe(base=f"oci:{write_layout(scratch / 'base', [tar_of(lower), tar_of(upper)])}")
    project.digest("--sbom=sbom.json")
    assert purls(project) == [
        "pkg:deb/ubuntu/libc6@1%3A2.35%2Bx?arch=amd64",
        "pkg:deb/ubuntu/tzdata@2024a?arch=all",
        "pkg:pypi/a-b@2%2Brocm",
        "pkg:pypi/egg@3",
        "pkg:pypi/flat@4",
    ]


def test_a_dockerfiles_own_packages_are_listed(project, busybox):
    made = "mkdir /a-1.dist-info && printf 'Name: a\\nVersion: 1\\n' >/a-1.dist-info/METADATA"
    project.write("Dockerfile", f"FROM base\nRUN {made}\n")
    flags = [f"--build-context=base=oci-layout://{busybox}", "--sbom=sbom.json", "-o=oci:out", "."]
    project.call("build", *flags)
    assert purls(project) == ["pkg:pypi/a@1"]
    project.edit("Version: 1", "Version: 2", "Dockerfile")
    project.call("build", *flags)
    assert purls(project) == ["pkg:pypi/a@2"]


def rpm_database(top):
    for name, more in [("plain", ""), ("dated", "Epoch: 2\n")]:
        (top / "x.spec").write_text(SPEC.format(name, more) + "%description\nx\n%files\n")
        sh("rpmbuild", "-bb", "--define", f"_topdir {top}", top / "x.spec")
    install = ["--define", "_db_backend sqlite", "-i", "--justdb", "--nodeps", "--force-debian"]
    sh("rpm", "--dbpath", top / "db", *install, *top.glob("RPMS/*/*.rpm"))
    return top / "db"


def as_berkeley_db(database):
    """Today's rpm only reads that form, so Berkeley DB's own tool writes it."""
    rows = sqlite3.connect(database / "rpmdb.sqlite").execute("SELECT hnum, blob FROM Packages")
    pairs = "".join(f" {key.to_bytes(4, 'little').hex()}\n {blob.hex()}\n" for key, blob in rows)
    dump = f"VERSION=3\nformat=bytevalue\ntype=hash\nHEADER=END\n{pairs}DATA=END\n"
    sh("db_load", database / "Packages", input=dump)


@pytest.mark.parametrize("path", ["usr/lib/sysimage/rpm/rpmdb.sqlite", "var/lib/rpm/Packages"])
def test_both_forms_of_red_hats_database(project, scratch, path):
    name = path.rpartition("/")[2]
    database = rpm_database(scratch)
    if name == "Packages":
        as_berkeley_db(database)
    files = {"etc": folder(), "etc/os-release": 'ID="rocky"\n'}
    files[path] = {"data": (database / name).read_bytes()}
    project.recipe(base=f"oci:{write_layout(scratch / 'base', [tar_of(files)])}")
    usual, project.env["PATH"] = project.env["PATH"], str(scratch)
    project.digest("--sbom=sbom.json")
    assert "lacks the base's rpm packages" in project.stderr
    assert "are not listed" in (project.dir / "sbom.json").read_text()
    project.env["PATH"] = usual
    project.digest("--sbom=sbom.json")
    assert purls(project) == [
        "pkg:rpm/rocky/dated@1.2-3.el9?arch=noarch&epoch=2",
        "pkg:rpm/rocky/plain@1.2-3.el9?arch=noarch",
    ]


@pytest.mark.parametrize("name", ["rpmdb.sqlite", "Packages.db", "Packages"])
def test_an_unreadable_rpm_database_is_not_taken_for_an_empty_one(project, scratch, name):
    program("rpm")
    base = write_layout(scratch / "base", [tar_of({f"var/lib/rpm/{name}": "x" * 9999})])
    project.recipe(base=f"oci:{base}")
    project.digest("--sbom=sbom.json")
    assert "lacks the base's rpm packages: rpm failed" in project.stderr
