"""COPY."""

from ...image import folder, symlink
from ..case import Case, file, hard_link, refused

LINKED = {"h/one": "same\n", "h/two": hard_link("h/one"), "h/deep/three": hard_link("h/one")}
MAKER = """
    FROM @base@ AS maker
    RUN mkdir -p /m/sub && cd /m && echo 1 >f && ln f sub/hard && ln -s /m/f absolute \\
        && ln -s /m/sub to-sub && mkfifo pipe && chown -h ann:video f to-sub && chown 5:6 . sub \\
        && chmod 4750 f && chmod 3770 sub
    FROM @base@
    """
EVERYTHING = Case("COPY . /c\nRUN list a /c")

CASES = {
    "destinations": Case("""
        COPY a.txt /new/name
        COPY a.txt /new/folder/
        COPY a.txt /opt
        COPY b.txt /opt/old/a
        COPY a.txt /dot/.
        COPY a.txt /up/x/..
        COPY a.txt /../../above
        WORKDIR /w
        COPY a.txt .
        COPY a.txt relative
        COPY a.txt ./r/
        COPY a.txt ../beside
    """),
    "sources": Case(
        """
        COPY /a.txt /1
        COPY ../../a.txt /2
        COPY ./dir/../a.txt /3
        COPY dir/. /4
        COPY dir/ /5/
        COPY dir/empty /6
        COPY ["x y", "é", "/7 8/"]
        COPY a.txt/ /9
        """,
        files={"x y": "space\n", "é": "accent\n"},
    ),
    "whole-context": EVERYTHING,
    "several": Case("COPY a.txt dir run.sh /all/\nCOPY a.txt b.txt /opt"),
    "several-to-one-name": Case("COPY a.txt b.txt /plain\nCOPY *.txt /wild"),
    "wildcards": Case(
        r"""
        COPY *.txt /1/
        COPY * /2/
        COPY d?r/*.[m-n]d /3/
        COPY */sub/* /4/
        COPY run.* /5
        COPY [^a].txt /6/
        COPY x[[]0].txt /7/
        COPY dir/**/*.txt /8/
        """,
        files={"x[0].txt": "brackets\n"},
    ),
    "wildcard-without-match": Case("COPY nothing* /1/\nCOPY a.txt nothing? /2/\nCOPY no* /3"),
    "wildcard-in-missing-folder": refused("no such file", "COPY absent/* /1/"),
    "existing-folders": Case("""
        COPY dir /tmp
        COPY --chown=5:6 --chmod=700 dir /home/ann
        RUN mkdir -p /e/sub && chmod 777 /e /e/sub && chown 9:9 /e /e/sub && touch /e/sub/kept
        COPY dir /e/
        COPY a.txt /srv/below/setgid
    """),
    "source-symlinks": Case(
        """
        COPY to-a /1
        COPY to-dir /2
        COPY to-dir/c.txt /3
        COPY to-a absolute escapes /4/
        COPY to-* /5/
        COPY links /6
        """,
        files={
            "absolute": symlink("/b.txt"),
            "escapes": symlink("../../run.sh"),
            "links/dangling": symlink("/nowhere"),
            "links/up": symlink("../a.txt"),
        },
    ),
    "dangling-source": refused("not found", "COPY l /", files={"l": symlink("nowhere")}),
    "destination-symlinks": Case("""
        COPY a.txt /lib
        COPY dir /opt/rocm
        COPY a.txt /var/run/deep/
        COPY a.txt /opt/nowhere/f
        RUN ln -s /opt/old/a /to-file && ln -s made /dangling && ln -s ../../../home /opt/up
        COPY b.txt /to-file
        COPY b.txt /dangling
        COPY b.txt /opt/up/
    """),
    "tree-over-symlinks": Case(
        "COPY tree /",
        files={"tree/usr/bin/vi": "replaces a link\n", "tree/var/cache/old": symlink("new")},
    ),
    "folder-over-symlink": refused("non-directory", "COPY t /", files={"t/lib/x.so": "x"}),
    "file-over-folder": refused("cannot replace", "COPY t /", files={"t/opt/old": "x"}),
    "folder-over-file": refused("non-directory|not a directory", "COPY dir /etc/passwd"),
    "chown": Case("""
        COPY --chown=ann dir /1/deep/er
        COPY --chown=bob a.txt /2/deep/
        COPY --chown=bob:video a.txt /opt/3
        COPY --chown=1001 a.txt /4
        COPY --chown=5:staff a.txt /5
        COPY --chown=root b.txt /6
        USER ann
        COPY dir /7
    """),
    "chown-unknown-name": Case("COPY --chown=ghost a.txt /1\nCOPY --chown=ann:ghosts a.txt /2"),
    "chown-in-scratch": Case("FROM scratch\nCOPY --chown=5:6 dir /a/b\nCOPY --chown=root a.txt /"),
    "chmod": Case("""
        COPY --chmod=640 dir /1/deep
        COPY --chmod=0755 a.txt /2/deep/
        COPY --chmod=4711 --chown=ann a.txt /3
        COPY --chmod=0 a.txt /4
        COPY --chmod=1777 dir /5/
    """),
    "chmod-symbolic": Case("""
        COPY --chmod=+x a.txt b.txt /1/
        COPY --chmod=u=rwX,go=rX dir run.sh /2/
        COPY --chmod=go-rwx,u+s run.sh /3
        COPY --chmod=g=u,o= dir /4/deep
        COPY --chmod=a+w,+t dir /5
    """),
    "chmod-bad": refused("invalid chmod", "COPY --chmod=999 a.txt /"),
    "special-modes": Case(
        "COPY m /m",
        files={"m/suid": file("s", 0o6755), "m/sticky": folder(0o1777), "m/none": file("", 0)},
    ),
    "hard-links": Case("COPY h /1\nCOPY h/one h/two /2/\nCOPY h/[ot]* /3/", files=LINKED),
    "over-a-hard-link": Case("COPY a.txt /srv/one"),
    "from-keeps-owners": Case(
        MAKER
        + """COPY --from=maker /m /1
    COPY --from=maker /m/f /2/deep/
    COPY --from=maker --chown=bob /m /3
    COPY --from=maker /m/absolute /m/to-sub /4/
    COPY --from=maker /m/*s* /5/
    COPY --from=maker /opt/rocm/ /6
    """
    ),
    "from-whole-root": Case(
        "FROM @base@ AS a\nRUN rm -r /opt/old && touch /new\nFROM scratch\nCOPY --from=a / /"
    ),
    "link": Case("""
        COPY --link a.txt /tmp/
        COPY --link dir /home/ann/d
        COPY --link a.txt /lib/
        COPY --link a.txt /opt/old
        WORKDIR /w
        COPY --link --chown=5:6 dir sub/deep
        RUN list a /w /tmp /lib /opt/old
    """),
    "link-with-chmod": Case(
        "COPY --link --chmod=600 a.txt /lib/\nCOPY --link --chmod=600 a.txt /tmp"
    ),
    "link-with-name": refused("(?i)invalid user index|passwd", "COPY --link --chown=ann a.txt /"),
    "exclude": Case("""
        COPY --exclude=*.txt dir /1
        COPY --exclude=**/*.txt --exclude=empty dir /2
        COPY --exclude=sub --exclude=!sub/e.txt dir /3
        COPY --exclude=dir/sub --exclude=to-* . /5
        ADD --exclude=c.txt dir /6
    """),
    "exclude-and-wildcard": Case("COPY --exclude=a.txt --exclude=c.txt *.txt d* /1/"),
    "parents": Case(
        """
        COPY --parents dir/c.txt a.txt /1/
        COPY --parents dir/./sub/e.txt /2/
        COPY --parents dir/**/*.txt /3/
        """,
        equivalent="""
        COPY --exclude=* --exclude=!dir/c.txt --exclude=!a.txt . /1/
        COPY --exclude=* --exclude=!sub/e.txt dir /2/
        COPY --exclude=* --exclude=!dir/**/*.txt . /3/
        """,
    ),
    "missing-source": refused("not found", "COPY absent /"),
    "missing-in-stage": refused("not found|no such", "COPY --from=@base@ /absent /"),
    "url": refused("can't be a URL", "COPY @web@/f.txt /"),
    "changed-content-rebuilds": Case("COPY a.txt /\nRUN cp a.txt /out").after(
        files={"a.txt": "A\n"}
    ),
    "changed-mode-rebuilds": EVERYTHING.after(files={"dir/sub": folder(0o755)}),
}
