# An expert-parallel training image for AMD Instinct GPUs: PyTorch, the HIP runtime and RCCL, UCX
# with RDMA, libprimuscomm with its kernels, and the Python packages primus_comm and deep_ep.
#
# PyTorch comes from the first of these that applies, and the build prints which:
#   the base's own                 --set BASE=IMAGE, for a vendor's ROCm image
#   a ROCm build from an index     --set TORCH_INDEX=URL
#   Debian's build, which has no GPU code
recipe: 1
name: uep
vars:
  BASE: debian:forky
  TORCH_INDEX: ""
base: ${{ BASE }}
gpu:
  arch: [gfx942, gfx950]

# A vendor's image has its own ROCm, in /opt/rocm, and takes UCX from its own suite.
packages:
  apt_suites: [experimental, bookworm]
  apt:
    # forky's HIP runtime, of ROCm 6.4, does not know gfx950, and forky has no RCCL.
    - {name: libamdhip64-7/experimental, unless: /opt/rocm}
    - {name: librccl1/experimental, unless: /opt/rocm}
    # forky's UCX has no RDMA transport, and trixie's needs ROCm 5.
    - libucx0
    - {name: libucx0/bookworm, unless: /opt/rocm}
    - ibverbs-providers
    # Without it, libibverbs brings in all of systemd.
    - {name: systemd-standalone-sysusers, unless: /opt/rocm}
    - python3
    - {name: python3-pip, unless: "python:pip"}
    - {name: python3-torch, unless: "python:torch", when: {TORCH_INDEX: ""}}
  pip_extra_index: ${{ TORCH_INDEX }}
  pip:
    - {name: torch, unless: "python:torch"}
    - {name: numpy, unless: "python:numpy"}
build_packages:
  apt:
    - {name: hipcc/experimental, unless: /opt/rocm}
    - {name: libamdhip64-dev/experimental, unless: /opt/rocm}
    - {name: libhsa-runtime-dev/experimental, unless: /opt/rocm}
    - {name: libamd-comgr-dev/experimental, unless: /opt/rocm}
    - libucx-dev
    - {name: libucx-dev/bookworm, unless: /opt/rocm}
    - cmake
    - make
    - gcc
    - libc6-dev
    - python3-setuptools
    - python3-wheel
  # A base's venv does not see the Python packages from apt.
  pip:
    - {name: setuptools, unless: "python:setuptools"}
    - {name: wheel, unless: "python:wheel"}

components:
  # Debian's PyTorch needs two repairs to start a job. Each is made only if it is needed.
  debian-torch:
    run:
      - mkdir -p "$PREFIX/share" && echo "Repairs made:" >"$PREFIX/share/debian-torch.txt"
      # It loads Open MPI, and that loads UCC, which does not link with bookworm's UCX. Open MPI
      # calls UCC only under coll_ucc_enable=1, so a library that answers "not supported" will do.
      - |
        for library in /usr/lib/*/libucc.so.1; do
          case $(ldd -d "$library" 2>&1) in *"undefined symbol: ucs_"*)
            nm -D --defined-only "$library" | awk '
              $3 == "ucc_status_string" { print "char *" $3 "(void) { return \"no UCC\"; }"; next }
              $2 == "T" && $3 ~ /^ucc_/ { print "int " $3 "(void) { return -1; }" }' >ucc.c
            mkdir -p "$PREFIX/lib"
            gcc -shared -fPIC -Wl,-soname,libucc.so.1 ucc.c -o "$PREFIX/lib/libucc.so.1"
            ldconfig
            echo "$PREFIX/lib/libucc.so.1 turns UCC off" >>"$PREFIX/share/debian-torch.txt"
          esac
        done
      # It is built without libuv, and torchrun asks for that whatever USE_LIBUV says.
      - |
        module=/usr/lib/python3/dist-packages/torch/distributed/__init__.py
        trial='import torch.distributed as d; d.TCPStore("localhost", 0, 1, True)'
        case $([ ! -e $module ] || /usr/bin/python3 -c "$trial" 2>&1) in *"without libuv"*)
          printf '%s\n' >>$module '' '# This build has no libuv.' \
            'def _without_libuv(self, *args, _init=TCPStore.__init__, **options):' \
            '    _init(self, *args, **{**options, "use_libuv": False})' \
            'TCPStore.__init__ = _without_libuv'
          echo "$module turns libuv off" >>"$PREFIX/share/debian-torch.txt"
        esac
  comm:
    source: {bundled: comm}
    build: cmake
    device_code: required
    check: [primuscomm-selftest --quick, primuscomm bench -n 2 -e 1M]
  primus_comm:
    source: {bundled: comm}
    needs: [comm]
    build: python
    env: {PRIMUSCOMM_SYSTEM_LIBRARY: "1"}
    # The example fails unless its loss falls.
    check: torchrun --nproc-per-node 2 -m primus_comm.examples.moe

hooks: [default]
