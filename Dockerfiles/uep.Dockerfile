# Written by `primusbuild dockerfile`. Its context is the recipe's folder. It verifies no device
# code, and runs no checks or tests.
ARG PRIMUSBUILD_IMAGE=localhost/primusbuild
FROM $PRIMUSBUILD_IMAGE AS primusbuild

FROM docker.io/library/debian:forky-slim AS packages
RUN script=$(printf '%s\n' \
    'set --' \
    '[ -e /opt/rocm ] || set -- "$@" libamdhip64-7/experimental' \
    '[ -e /opt/rocm ] || set -- "$@" librccl1/experimental' \
    'set -- "$@" libucx0' \
    '[ -e /opt/rocm ] || set -- "$@" libucx0/bookworm' \
    'set -- "$@" ibverbs-providers' \
    '[ -e /opt/rocm ] || set -- "$@" systemd-standalone-sysusers' \
    'set -- "$@" python3' \
    'python3 -c '\''import importlib.util, sys; sys.exit(not importlib.util.find_spec(sys.argv[1]))'\'' pip 2>/dev/null || set -- "$@" python3-pip' \
    'python3 -c '\''import importlib.util, sys; sys.exit(not importlib.util.find_spec(sys.argv[1]))'\'' torch 2>/dev/null || set -- "$@" python3-torch' \
    'apt-get update' \
    'suite=experimental' \
    'case "$* " in *"/$suite "*)' \
    '    mirror=$(apt-get indextargets --format '\''$(REPO_URI)'\'' | grep -v security | sed -n 1p)' \
    '    echo "deb $mirror $suite main" >>/etc/apt/sources.list.d/more-suites.list' \
    '    printf '\''Package: *\nPin: release %s\nPin-Priority: 1\n\n'\'' "n=$suite" "a=$suite" \' \
    '        >>/etc/apt/preferences.d/more-suites' \
    '    apt-get update' \
    'esac' \
    'suite=bookworm' \
    'case "$* " in *"/$suite "*)' \
    '    mirror=$(apt-get indextargets --format '\''$(REPO_URI)'\'' | grep -v security | sed -n 1p)' \
    '    echo "deb $mirror $suite main" >>/etc/apt/sources.list.d/more-suites.list' \
    '    printf '\''Package: *\nPin: release %s\nPin-Priority: 1\n\n'\'' "n=$suite" "a=$suite" \' \
    '        >>/etc/apt/preferences.d/more-suites' \
    '    apt-get update' \
    'esac' \
    'for word; do' \
    '    shift' \
    '    case $word in */*) word=${word%/*}=$(apt-cache show "$word" | sed -n '\''s/^Version: //p'\''); esac' \
    '    set -- "$@" "$word"' \
    'done' \
    'set -- -o APT::Solver::Strict-Pinning=false "$@"' \
    'DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends "$@"' \
    'rm -rf /var/lib/apt/lists/* /etc/apt/*.d/more-suites*' \
    'set --' \
    'python3 -c '\''import importlib.util, sys; sys.exit(not importlib.util.find_spec(sys.argv[1]))'\'' torch 2>/dev/null || set -- "$@" torch' \
    'python3 -c '\''import importlib.util, sys; sys.exit(not importlib.util.find_spec(sys.argv[1]))'\'' numpy 2>/dev/null || set -- "$@" numpy' \
    '[ $# = 0 ] || PIP_BREAK_SYSTEM_PACKAGES=1 python3 -m pip install --no-cache-dir "$@"' \
    ) && sh -ec "$script"

FROM packages AS build-packages
USER 0:0
RUN script=$(printf '%s\n' \
    'set --' \
    '[ -e /opt/rocm ] || set -- "$@" hipcc/experimental' \
    '[ -e /opt/rocm ] || set -- "$@" libamdhip64-dev/experimental' \
    '[ -e /opt/rocm ] || set -- "$@" libhsa-runtime-dev/experimental' \
    '[ -e /opt/rocm ] || set -- "$@" libamd-comgr-dev/experimental' \
    'set -- "$@" libucx-dev' \
    '[ -e /opt/rocm ] || set -- "$@" libucx-dev/bookworm' \
    'set -- "$@" cmake' \
    'set -- "$@" make' \
    'set -- "$@" gcc' \
    'set -- "$@" libc6-dev' \
    'set -- "$@" python3-setuptools' \
    'set -- "$@" python3-wheel' \
    'apt-get update' \
    'suite=experimental' \
    'case "$* " in *"/$suite "*)' \
    '    mirror=$(apt-get indextargets --format '\''$(REPO_URI)'\'' | grep -v security | sed -n 1p)' \
    '    echo "deb $mirror $suite main" >>/etc/apt/sources.list.d/more-suites.list' \
    '    printf '\''Package: *\nPin: release %s\nPin-Priority: 1\n\n'\'' "n=$suite" "a=$suite" \' \
    '        >>/etc/apt/preferences.d/more-suites' \
    '    apt-get update' \
    'esac' \
    'suite=bookworm' \
    'case "$* " in *"/$suite "*)' \
    '    mirror=$(apt-get indextargets --format '\''$(REPO_URI)'\'' | grep -v security | sed -n 1p)' \
    '    echo "deb $mirror $suite main" >>/etc/apt/sources.list.d/more-suites.list' \
    '    printf '\''Package: *\nPin: release %s\nPin-Priority: 1\n\n'\'' "n=$suite" "a=$suite" \' \
    '        >>/etc/apt/preferences.d/more-suites' \
    '    apt-get update' \
    'esac' \
    'for word; do' \
    '    shift' \
    '    case $word in */*) word=${word%/*}=$(apt-cache show "$word" | sed -n '\''s/^Version: //p'\''); esac' \
    '    set -- "$@" "$word"' \
    'done' \
    'set -- -o APT::Solver::Strict-Pinning=false "$@"' \
    'DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends "$@"' \
    'rm -rf /var/lib/apt/lists/* /etc/apt/*.d/more-suites*' \
    'set --' \
    'python3 -c '\''import importlib.util, sys; sys.exit(not importlib.util.find_spec(sys.argv[1]))'\'' setuptools 2>/dev/null || set -- "$@" setuptools' \
    'python3 -c '\''import importlib.util, sys; sys.exit(not importlib.util.find_spec(sys.argv[1]))'\'' wheel 2>/dev/null || set -- "$@" wheel' \
    '[ $# = 0 ] || PIP_BREAK_SYSTEM_PACKAGES=1 python3 -m pip install --no-cache-dir "$@"' \
    ) && sh -ec "$script"
RUN script=$(printf '%s\n' \
    'mkdir -p /primusbuild' \
    'cat >/primusbuild/note-files <<\END' \
    'mkdir -p /primusbuild/layer' \
    'find / -xdev \( -path /proc -o -path /sys -o -path /dev -o -path /run -o -path /tmp \' \
    '    -o -path /primusbuild -o -path /root/.cache -o -path /etc/hosts -o -path /etc/hostname \' \
    '    -o -path /etc/resolv.conf -o -path /etc/ld.so.cache \) -prune \' \
    '    -o -exec stat -c "%z|%y|%s|%a|%n" {} + | LC_ALL=C sort >/primusbuild/before' \
    'END' \
    'cat >/primusbuild/pack-changes <<\END' \
    'cd /primusbuild' \
    'export LC_ALL=C' \
    'find / -xdev \( -path /proc -o -path /sys -o -path /dev -o -path /run -o -path /tmp \' \
    '    -o -path /primusbuild -o -path /root/.cache -o -path /etc/hosts -o -path /etc/hostname \' \
    '    -o -path /etc/resolv.conf -o -path /etc/ld.so.cache \) -prune \' \
    '    -o -exec stat -c "%z|%y|%s|%a|%n" {} + | LC_ALL=C sort >after' \
    'only_in() { awk '\''NR == FNR { seen[$0]; next } !($0 in seen)'\'' $2 $1; }' \
    'for list in before after; do cut -d"|" -f5- $list | sort >$list.names; done' \
    'only_in before.names after.names >layer/removed' \
    'only_in after before | cut -d"|" -f5- | sort | sed s/^/./ >changed' \
    'only_in after.names before.names | tr '\''\n'\'' '\''\0'\'' | xargs -0 -r chown -h $owner' \
    'cd /' \
    '{ echo ./; cat primusbuild/changed; } | tr '\''\n'\'' '\''\0'\'' | xargs -0 sh -c \' \
    '    '\''tar -cf primusbuild/layer/$((1000 + $(ls primusbuild/layer | wc -l))).tar --no-recursion "$@"'\'' sh' \
    'END' \
    ) && sh -ec "$script"

FROM build-packages AS c1-debian-torch
RUN sh -e /primusbuild/note-files
RUN script=$(printf '%s\n' \
    'export JOBS=$(nproc) MAX_JOBS=$(nproc)' \
    'export SOURCE_DATE_EPOCH=315532800' \
    'export PREFIX=/usr/local' \
    'export PYTHONDONTWRITEBYTECODE=1' \
    'export PYTHONHASHSEED=0' \
    'export PIP_DISABLE_PIP_VERSION_CHECK=1' \
    'export PIP_ROOT_USER_ACTION=ignore' \
    'export HOME=/root' \
    'export DEBIAN_FRONTEND=noninteractive' \
    'export PIP_BREAK_SYSTEM_PACKAGES=1' \
    'export PYTORCH_ROCM_ARCH='\''gfx942;gfx950'\''' \
    'export GPU_ARCHS='\''gfx942;gfx950'\''' \
    'export HCC_AMDGPU_TARGET=gfx942,gfx950' \
    'export GPU_TARGETS='\''gfx942;gfx950'\''' \
    'export AMDGPU_TARGETS='\''gfx942;gfx950'\''' \
    'export CMAKE_HIP_ARCHITECTURES='\''gfx942;gfx950'\''' \
    'mkdir -p /primusbuild/build/debian-torch' \
    'cd /primusbuild/build/debian-torch' \
    'mkdir -p "$PREFIX/share" && echo "Repairs made:" >"$PREFIX/share/debian-torch.txt"' \
    '[ $? = 0 ] || exit 1' \
    'for library in /usr/lib/*/libucc.so.1; do' \
    '  case $(ldd -d "$library" 2>&1) in *"undefined symbol: ucs_"*)' \
    '    nm -D --defined-only "$library" | awk '\''' \
    '      $3 == "ucc_status_string" { print "char *" $3 "(void) { return \"no UCC\"; }"; next }' \
    '      $2 == "T" && $3 ~ /^ucc_/ { print "int " $3 "(void) { return -1; }" }'\'' >ucc.c' \
    '    mkdir -p "$PREFIX/lib"' \
    '    gcc -shared -fPIC -Wl,-soname,libucc.so.1 ucc.c -o "$PREFIX/lib/libucc.so.1"' \
    '    ldconfig' \
    '    echo "$PREFIX/lib/libucc.so.1 turns UCC off" >>"$PREFIX/share/debian-torch.txt"' \
    '  esac' \
    'done' \
    '' \
    '[ $? = 0 ] || exit 1' \
    'module=/usr/lib/python3/dist-packages/torch/distributed/__init__.py' \
    'trial='\''import torch.distributed as d; d.TCPStore("localhost", 0, 1, True)'\''' \
    'case $([ ! -e $module ] || /usr/bin/python3 -c "$trial" 2>&1) in *"without libuv"*)' \
    '  printf '\''%s\n'\'' >>$module '\'''\'' '\''# This build has no libuv.'\'' \' \
    '    '\''def _without_libuv(self, *args, _init=TCPStore.__init__, **options):'\'' \' \
    '    '\''    _init(self, *args, **{**options, "use_libuv": False})'\'' \' \
    '    '\''TCPStore.__init__ = _without_libuv'\''' \
    '  echo "$module turns libuv off" >>"$PREFIX/share/debian-torch.txt"' \
    'esac' \
    '' \
    '[ $? = 0 ] || exit 1' \
    ) && if command -v bash >/dev/null; then bash -eo pipefail -c "$script"; else sh -ec "$script"; fi
RUN owner=0:0 sh -e /primusbuild/pack-changes

FROM build-packages AS c2-comm-source
COPY --from=primusbuild ["/usr/local/share/primusbuild/bundled/comm", "/source/"]

FROM build-packages AS c2-comm
RUN sh -e /primusbuild/note-files
COPY --from=c2-comm-source ["/source", "/primusbuild/build/comm"]
RUN script=$(printf '%s\n' \
    'export JOBS=$(nproc) MAX_JOBS=$(nproc)' \
    'export SOURCE_DATE_EPOCH=315532800' \
    'export PREFIX=/usr/local' \
    'export PYTHONDONTWRITEBYTECODE=1' \
    'export PYTHONHASHSEED=0' \
    'export PIP_DISABLE_PIP_VERSION_CHECK=1' \
    'export PIP_ROOT_USER_ACTION=ignore' \
    'export HOME=/root' \
    'export DEBIAN_FRONTEND=noninteractive' \
    'export PIP_BREAK_SYSTEM_PACKAGES=1' \
    'export PYTORCH_ROCM_ARCH='\''gfx942;gfx950'\''' \
    'export GPU_ARCHS='\''gfx942;gfx950'\''' \
    'export HCC_AMDGPU_TARGET=gfx942,gfx950' \
    'export GPU_TARGETS='\''gfx942;gfx950'\''' \
    'export AMDGPU_TARGETS='\''gfx942;gfx950'\''' \
    'export CMAKE_HIP_ARCHITECTURES='\''gfx942;gfx950'\''' \
    'mkdir -p /primusbuild/build/comm' \
    'cd /primusbuild/build/comm' \
    'set --' \
    '[ "${CMAKE_GENERATOR+set}" ] || ! command -v ninja >/dev/null || export CMAKE_GENERATOR=Ninja' \
    'cmake -S . -B /primusbuild/build/comm.build --no-warn-unused-cli -DCMAKE_BUILD_TYPE=Release \' \
    '    -DCMAKE_INSTALL_LIBDIR:PATH=lib -DCMAKE_INSTALL_PREFIX=/usr/local \' \
    '    ${CUDAARCHS+"-DCMAKE_CUDA_ARCHITECTURES=$CUDAARCHS"} \' \
    '    ${CMAKE_HIP_ARCHITECTURES+"-DCMAKE_HIP_ARCHITECTURES=$CMAKE_HIP_ARCHITECTURES"} \' \
    '    ${GPU_TARGETS+"-DGPU_TARGETS=$GPU_TARGETS"} \' \
    '    ${AMDGPU_TARGETS+"-DAMDGPU_TARGETS=$AMDGPU_TARGETS"} "$@" || exit' \
    'cmake --build /primusbuild/build/comm.build --parallel "${JOBS-1}" || exit' \
    'cmake --install /primusbuild/build/comm.build || exit' \
    ) && if command -v bash >/dev/null; then bash -eo pipefail -c "$script"; else sh -ec "$script"; fi
RUN owner=0:0 sh -e /primusbuild/pack-changes

FROM build-packages AS c3-primus_comm-source
COPY --from=primusbuild ["/usr/local/share/primusbuild/bundled/comm", "/source/"]

FROM build-packages AS c3-primus_comm
RUN --mount=type=bind,from=c2-comm,source=/primusbuild/layer,target=/tmp \
    while IFS= read -r path; do rm -rf "$path"; done </tmp/removed && \
    for part in /tmp/*.tar; do tar -xpf $part -C / || exit; done && \
    if command -v ldconfig >/dev/null; then ldconfig; fi
RUN sh -e /primusbuild/note-files
COPY --from=c3-primus_comm-source ["/source", "/primusbuild/build/primus_comm"]
RUN script=$(printf '%s\n' \
    'export JOBS=$(nproc) MAX_JOBS=$(nproc)' \
    'export SOURCE_DATE_EPOCH=315532800' \
    'export PREFIX=/usr/local' \
    'export PYTHONDONTWRITEBYTECODE=1' \
    'export PYTHONHASHSEED=0' \
    'export PIP_DISABLE_PIP_VERSION_CHECK=1' \
    'export PIP_ROOT_USER_ACTION=ignore' \
    'export HOME=/root' \
    'export DEBIAN_FRONTEND=noninteractive' \
    'export PIP_BREAK_SYSTEM_PACKAGES=1' \
    'export PYTORCH_ROCM_ARCH='\''gfx942;gfx950'\''' \
    'export GPU_ARCHS='\''gfx942;gfx950'\''' \
    'export HCC_AMDGPU_TARGET=gfx942,gfx950' \
    'export GPU_TARGETS='\''gfx942;gfx950'\''' \
    'export AMDGPU_TARGETS='\''gfx942;gfx950'\''' \
    'export CMAKE_HIP_ARCHITECTURES='\''gfx942;gfx950'\''' \
    'export PRIMUSCOMM_SYSTEM_LIBRARY=1' \
    'mkdir -p /primusbuild/build/primus_comm' \
    'cd /primusbuild/build/primus_comm' \
    'set --' \
    '[ "${SKBUILD_BUILD_DIR+set}" ] || export SKBUILD_BUILD_DIR=/primusbuild/build/primus_comm.build/cmake' \
    'rm -rf build/lib.* build/bdist.*' \
    'case "$*" in *builddir=* | *build-dir=*) ;; *)' \
    '    if grep -qs "[\"'\'']mesonpy[\"'\'']" pyproject.toml && python3 -c \' \
    '        "import pip, sys; sys.exit([int(n) for n in pip.__version__.split('\''.'\'')[:2]] < [22, 1])"' \
    '    then set -- --config-settings=builddir=.mesonpy "$@"; fi' \
    'esac' \
    'python3 -m pip wheel --verbose --no-deps --no-build-isolation --use-pep517 --no-cache-dir \' \
    '    --wheel-dir /primusbuild/build/primus_comm.build . "$@" || exit' \
    'set -- /primusbuild/build/primus_comm.build/*-*-*.whl' \
    '[ -e "$1" ] || set --' \
    '[ $# = 1 ] || { echo "the build gave $# wheels, and not one" >&2; exit 1; }' \
    'set -- "${1##*/}"' \
    'set -- "${1%%-*}" "${1#*-}"' \
    'python3 -m pip install --no-deps --force-reinstall --no-index --no-cache-dir \' \
    '    --find-links /primusbuild/build/primus_comm.build "$1==${2%%-*}" || exit' \
    ) && if command -v bash >/dev/null; then bash -eo pipefail -c "$script"; else sh -ec "$script"; fi
RUN owner=0:0 sh -e /primusbuild/pack-changes

FROM packages
RUN --mount=type=bind,from=c1-debian-torch,source=/primusbuild/layer,target=/tmp \
    while IFS= read -r path; do rm -rf "$path"; done </tmp/removed && \
    for part in /tmp/*.tar; do tar -xpf $part -C / || exit; done && \
    if command -v ldconfig >/dev/null; then ldconfig; fi
RUN --mount=type=bind,from=c2-comm,source=/primusbuild/layer,target=/tmp \
    while IFS= read -r path; do rm -rf "$path"; done </tmp/removed && \
    for part in /tmp/*.tar; do tar -xpf $part -C / || exit; done && \
    if command -v ldconfig >/dev/null; then ldconfig; fi
RUN --mount=type=bind,from=c3-primus_comm,source=/primusbuild/layer,target=/tmp \
    while IFS= read -r path; do rm -rf "$path"; done </tmp/removed && \
    for part in /tmp/*.tar; do tar -xpf $part -C / || exit; done && \
    if command -v ldconfig >/dev/null; then ldconfig; fi
COPY --from=primusbuild /usr/local/share/primusbuild/primusbuild-node /usr/local/bin/primusbuild
COPY --from=primusbuild /usr/local/share/primusbuild/NOTICE /usr/local/share/primusbuild/NOTICE
COPY --from=primusbuild /usr/local/share/primusbuild/support /usr/local/share/primusbuild/support
COPY --from=primusbuild /usr/local/share/primusbuild/hooks /usr/local/share/primusbuild/hooks
ENTRYPOINT ["/usr/local/bin/primusbuild", "hook", "run", "--"]
