"""RUN --mount."""

from ..case import Case, refused

SECRET = "--secret id=token,src=token"

CASES = {
    "bind-context": Case("""
        RUN --mount=target=/m list a /m
        RUN --mount=type=bind,src=dir/sub,dst=/n list b /n; ! touch /n/x
        RUN --mount=type=bind,source=b.txt,destination=/opt/f cp -p /opt/f /out/c
        RUN --mount=source=to-dir,target=/m list d /m
    """),
    "bind-writable": Case("""
        RUN --mount=source=dir,target=/m,rw rm /m/c.txt && touch /m/new && list a /m
        RUN --mount=source=dir,target=/m,readonly=false list b /m
        COPY dir /copied
    """),
    "bind-stage-and-image": Case("""
        FROM @base@ AS maker
        RUN mkdir /w && echo 1 >/w/f && chown ann /w/f
        FROM @base@
        RUN --mount=from=maker,source=/w,target=/m cp -a /m /copy
        RUN --mount=from=@registry@/full,target=/m list a /m/srv
        RUN --mount=from=MAKER,source=/opt/rocm,target=/m list b /m
    """),
    "targets": Case("""
        ARG D=dir T=/t
        WORKDIR /w
        RUN --mount=source=$D,target=$T --mount=source=${D}/sub,target=relative list a /t /w
        RUN --mount=source=dir,target=. list b .
        RUN --mount=source=dir,target=/opt/old list c /opt/old
        RUN --mount=source=dir,target=/lib/m list d /usr/lib
        RUN --mount=source=a.txt,target=/var/cache/old cp /var/cache/old /out/e
    """),
    "nested": Case("""
        RUN --mount=type=tmpfs,target=/m/sub --mount=source=dir,target=/m list a /m
        RUN --mount=type=cache,target=/c --mount=source=a.txt,target=/c/f cp /c/f /out/b
    """),
    "left-over-points": Case("""
        RUN --mount=source=dir,target=/1/deep/er true
        RUN --mount=source=a.txt,target=/2/deep/f true
        RUN --mount=type=cache,target=/root/.cache/pip true
        RUN --mount=type=tmpfs,target=/3/deep true
        RUN --mount=type=cache,target=/4/deep/c touch /4/kept
        USER ann
        RUN --mount=type=cache,target=/home/ann/.cache/uv list a /home/ann
    """),
    "bind-missing": refused("not found", "RUN --mount=source=absent,target=/m true"),
    "bind-changed-rebuilds": Case("RUN --mount=source=dir,target=/m cp /m/c.txt /").after(
        files={"dir/c.txt": "C\n"}
    ),
    "cache-is-kept": Case("""
        RUN --mount=type=cache,target=/c echo 1 >/c/f
        RUN --mount=type=cache,target=/c/,sharing=locked cp /c/f /out/a
        RUN --mount=type=cache,target=/other list b /other
        RUN --mount=type=cache,id=named,target=/x echo 2 >/x/g
        RUN --mount=type=cache,id=named,target=/y,ro cp /y/g /out/c; ! touch /y/h
        RUN --mount=type=cache,target=/var/cache,sharing=private list d /var/cache
    """),
    "cache-across-stages": Case("""
        FROM @base@ AS a
        RUN --mount=type=cache,target=/c echo 1 >/c/f
        FROM @base@
        COPY --from=a /etc/group /g
        RUN --mount=type=cache,target=/c cp /c/f /out/a
    """),
    "cache-owner": Case("""
        USER ann
        RUN --mount=type=cache,target=/c,uid=1000,gid=44,mode=0700 touch /c/f && list a /c
        RUN --mount=type=cache,target=/d list b /d
        RUN --mount=type=cache,target=/c list c /c
    """),
    "cache-from-stage": Case("""
        FROM @base@ AS seed
        FROM @base@
        RUN --mount=type=cache,from=seed,source=/opt/old,target=/c touch /c/new
        RUN --mount=type=cache,from=seed,source=/opt/old,target=/c list a /c
    """),
    "tmpfs": Case("""
        RUN --mount=type=tmpfs,target=/opt/old touch /opt/old/x && list a /opt/old
        RUN --mount=type=tmpfs,target=/t list b /t
        RUN --mount=type=tmpfs,target=/tmp,size=1m ! head -c 2000000 /dev/zero >/tmp/big
    """),
    "secret-file": Case(
        """
        RUN --mount=type=secret,id=token cp /run/secrets/token /out/a; list b /run/secrets
        RUN --mount=type=secret,id=token,target=/root/.netrc,required list c /root
        RUN --mount=type=secret,target=/s/token cp /s/token /out/d; ! echo >/s/token
        USER ann
        RUN --mount=type=secret,id=token,uid=1000,gid=44,mode=0440 list e /run/secrets
        """,
        SECRET,
    ),
    "secret-env": Case(
        """
        ENV A=hidden
        RUN --mount=type=secret,id=token,env=A --mount=type=secret,id=e,env=B see a; list b /run
        RUN --mount=type=secret,id=e,env=B,target=/s cp /s /out/c; see d
        RUN --mount=type=secret,id=TOKEN cp /run/secrets/TOKEN /out/e; see f
        """,
        SECRET + " --secret id=e,env=TOKEN --secret id=TOKEN",
    ),
    "secret-absent": Case("""
        RUN --mount=type=secret,id=none --mount=type=secret,id=none,env=A see a; list b /run
    """),
    "secret-required": refused("not found", "RUN --mount=type=secret,id=x,required=true true"),
    "ssh": Case(
        """
        RUN --mount=type=ssh see a; list b $SSH_AUTH_SOCK
        RUN --mount=type=ssh,id=other,target=/s/agent,uid=1000,mode=0660 see c; list d /s
        """,
        "--ssh default=@agent@ --ssh other=@agent@",
    ),
    "ssh-absent": Case("RUN --mount=type=ssh see a; list b /run"),
    "ssh-required": refused("(?i)ssh", "RUN --mount=type=ssh,required true"),
    "unknown-type": refused("unsupported mount type", "RUN --mount=type=volume,target=/m true"),
    "unknown-option": refused("unexpected key", "RUN --mount=target=/m,colour=red true"),
    "no-target": refused("invalid mount target", "RUN --mount=type=cache true"),
    "mode-of-bind": refused("mode not allowed", "RUN --mount=target=/m,mode=0700 true"),
}
