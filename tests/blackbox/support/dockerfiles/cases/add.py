"""ADD of archives, URLs and git repositories."""

import tarfile

from ...image import digest_of, folder, symlink, tar_of
from ..archives import ARCHIVES
from ..case import Case, refused
from ..site import DOWNLOADS

OVER_BASE = {
    "./": folder(0o700),
    "./tmp": folder(0o755, uid=3),
    "./lib/through.so": "through a symlink\n",
    "./opt/old": "a file for a folder\n",
    "./etc/group": symlink("passwd"),
    "./var/run": folder(),
    "/absolute": "absolute\n",
    "./pipe": {"type": tarfile.FIFOTYPE},
}

CASES = {
    "plain-files": Case("ADD a.txt dir /1/\nADD --link --chown=5 *.sh /2/\nADD to-a /3"),
    "each-compression": Case(
        """
        ADD p.tar /tar
        ADD p.tar.gz /gz/
        ADD p.tar.bz2 /deep/bz2
        ADD p.tar.xz /opt
        ADD p.tar.zst /lib
        """,
        files=ARCHIVES,
    ),
    "by-content-not-name": Case(
        "ADD p.zip text.gz fake.tar empty.tar unnamed /1/\nCOPY p.tar /2/\nADD holder /3",
        files=ARCHIVES
        | {"fake.tar": "text\n", "empty.tar": tar_of({}), "unnamed": ARCHIVES["p.tar.gz"]}
        | {"holder/p.tar": ARCHIVES["p.tar"]},
    ),
    "archive-flags": Case(
        """
        ADD --chown=ann:video p.tar /1/deep
        ADD --chmod=700 p.tar /2
        ADD --link p.tar /3
        ADD --unpack=false p.tar /4/
        ADD p.tar.?z a.txt /5/
        """,
        files=ARCHIVES,
    ),
    "archive-over-base": Case("ADD o.tar /", files={"o.tar": tar_of(OVER_BASE)}),
    "archive-root-entry": Case("ADD o.tar /new", files={"o.tar": tar_of(OVER_BASE)}),
    "archive-escapes": refused(
        "invalid entry", "ADD o.tar /a", files={"o.tar": tar_of({"../x": ""})}
    ),
    "url-names": Case("""
        ADD @web@/f.txt /1
        ADD @web@/f.txt /2/deep/
        ADD @web@/f.txt /opt
        ADD @web@/q.txt?v=1 @web@/a%20b.txt a.txt /3/
        ADD @web@/ /4/
    """),
    "url-flags": Case(f"""
        ARG SUM={digest_of(DOWNLOADS["/f.txt"])} URL=@web@
        ADD --checksum=$SUM $URL/f.txt /1
        ADD --chmod=755 --chown=ann @web@/f.txt /2/
        ADD --link @web@/f.txt /3/
    """),
    "url-archives": Case("""
        ADD @web@/p.tar.gz /1/
        ADD --unpack=true @web@/p.tar.xz /2
        ADD --unpack @web@/f.txt /3/
    """),
    "wrong-checksum": refused("digest mismatch", f"ADD --checksum={digest_of(b'')} @web@/f.txt /"),
    "checksum-of-file": refused("checksum", f"ADD --checksum={digest_of(b'')} a.txt /"),
    "url-not-found": refused("404", "ADD @web@/absent /"),
    "from-flag": refused("unknown flag", "ADD --from=@base@ /etc /e"),
    "git-submodule": Case("ADD @git@/outer.git /1", unstable=r".*/inner/\.git$"),
    "git-refs": Case("""
        ADD @git@/repo.git /1
        ADD @git@/repo.git#v1 /2/
        ADD @git@/repo.git#old:src /3
        ADD @git@/repo.git#@commit@ /4
    """),
    "git-flags": Case("""
        ADD --chown=ann --checksum=@commit@ @git@/repo.git#v1 /1/deep
        ADD --exclude=src --chmod=700 @git@/repo.git#v1 /2
        ADD @git@/repo.git?branch=old&subdir=src /3
    """),
    "git-folder-kept": Case(
        """
        ADD --keep-git-dir=true @git@/repo.git#v1 /1
        RUN cat /1/.git/HEAD >/out/a
        """,
        unstable=r"/1/\.git/",
    ),
    "git-unknown-ref": refused("nope", "ADD @git@/repo.git#nope /1"),
    "git-wrong-checksum": refused("checksum", f"ADD --checksum={'1' * 40} @git@/repo.git#v1 /1"),
}
