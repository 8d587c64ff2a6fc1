"""What RUN sees, and what of its changes the image keeps."""

from ..case import Case, refused

CASES = {
    "surroundings": Case("""
        RUN see a; hostname >/out/b; cat >/out/stdin; test -t 1 || echo no terminal >/out/c
        RUN echo 1 >/dev/null && echo 2 >/dev/shm/x && head -c1 /dev/urandom >/dev/stderr
        RUN test -d /proc/self -a -d /sys/kernel -a ! -e /dev/shm/x && stat -c '%a %u' / >/out/d
    """),
    "mount-points-stay": Case("""
        FROM @base@ AS tools
        FROM scratch
        COPY --from=tools /bin/busybox /bin/sh
        RUN true
    """),
    "owners-and-modes": Case("""
        RUN cd /out && touch a b c && mkdir d && mkfifo p && ln -s a l && chown ann:video a \\
            && chown 60000:60001 b && chown -h bob l && chmod 6755 a && chmod 0 c d
        RUN list seen /out/a /out/b /out/c /out/d /out/l /out/p
        USER bob
        RUN umask 027 && mkdir /srv/bob && touch /srv/bob/f
    """),
    "metadata-only": Case("""
        RUN chmod 600 /opt/old/a && chown ann /opt/old/deep && chmod 711 /home
        RUN chown -R 5:5 /var && touch /etc/group
    """),
    "deletions": Case("""
        RUN rm /opt/old/a /lib && rm -r /opt/old/deep /srv && touch /gone
        RUN rm /gone && mkdir /opt/old/deep
        RUN list a /opt
    """),
    "replaced-folders": Case("""
        RUN rm -r /opt/old && mkdir /opt/old && touch /opt/old/new
        RUN rm -r /var/cache && echo file >/var/cache && rm /lib && mkdir /lib && touch /lib/x
        RUN rm -r /srv && ln -s opt /srv
        COPY a.txt /srv/
    """),
    "renamed-folder": Case("RUN mv /opt/old /opt/new && mv /opt/new/deep /opt/old"),
    "hard-links": Case("""
        RUN echo 1 >/a && ln /a /b && ln /a /opt/c
        RUN stat -c %h /a >/out/a
    """),
    "hard-link-to-base": Case("RUN ln /opt/old/a /c"),
    "hard-link-of-base-changed": Case("RUN echo more >>/srv/one"),
    "temporary-files-stay": Case("""
        RUN mkdir -p /root/.cache/pip /var/tmp /x/__pycache__ && echo 1 | tee /tmp/a /run/a \\
            /root/.cache/pip/a /var/tmp/a /var/cache/a /x/__pycache__/a.pyc
        RUN cat /tmp/a /run/a /root/.cache/pip/a /var/tmp/a >/out/a
    """),
    "network-files-are-not-kept": Case("""
        RUN grep -q localhost /etc/hosts && test -f /etc/resolv.conf
        RUN { echo 127.0.0.9 mine >>/etc/hosts; } 2>/dev/null; touch /etc/other
        RUN ! grep -q mine /etc/hosts
    """),
    "network-files-of-image": Case("""
        COPY a.txt /etc/hosts
        COPY a.txt /etc/resolv.conf
        COPY a.txt /etc/hostname
        RUN grep -q localhost /etc/hosts && cp /etc/hostname /out
    """),
    "network": Case("""
        RUN wget -qO /out/a @web@/f.txt
        RUN --network=none ! wget -q @web@/f.txt && ip -o link show lo | grep -c UP >/out/b
        RUN --network=default wget -qO /out/c @web@/f.txt
    """),
    "network-host": Case("RUN --network=host wget -qO /out/a @web@/f.txt", "--network host"),
    "network-none": Case("RUN ! wget -q @web@/f.txt\nADD @web@/f.txt /", "--network none"),
    "order-of-times": Case("""
        COPY a.txt /copied
        RUN touch /first && touch -d '2001-02-03 04:05:06' /dated && sleep 1.1
        RUN touch /second
        RUN test /second -nt /first -a /first -nt /copied && stat -c %Y /dated /copied >/out/a
    """),
    "times-across-stages": Case("""
        FROM @base@ AS a
        RUN mkdir /d && touch -d '2001-02-03 04:05:06' /d/f
        FROM @base@
        COPY --from=a /d /d
        RUN stat -c %Y /d/f >/out/a
    """),
    "same-size-and-time": Case("""
        COPY a.txt /f
        RUN cp -p /f /tmp/f && echo A >/f && touch -r /tmp/f /f
        RUN cp /f /out/a
    """),
    "background-process": Case("RUN sleep 1000 & echo started >/out/a"),
    "odd-names": Case(r"""
        RUN cd /out && touch -- -dash 'a b' "$(printf 'new\nline')" é $(printf %0200d 1) \
            && ln -s $(printf %0150d 2) long && truncate -s 1M sparse
    """),
    "exec-form-uses-path": Case("""
        COPY run.sh /own/tool
        ENV PATH=/own:$PATH
        WORKDIR /own
        RUN ["tool"]
        RUN ["./tool"]
    """),
    "becomes-another-user": Case("RUN su ann -c 'id -u >/out/a; touch /home/ann/f'"),
    "fails": refused("exit code: 3", "RUN exit 3"),
    "no-such-program": refused("did not complete", 'RUN ["absent"]'),
    "no-shell": refused("did not complete", "FROM scratch\nRUN true"),
    "bad-network": refused("invalid network", "RUN --network=nope true"),
}
