"""GPUs as a host shows them, faked in a mount namespace of the command's own."""

from .shell import need_root, sh

DEVICES = """
    mkdir -p dev/shm; for name in null zero full random urandom tty; do
        touch dev/$name; mount --bind /dev/$name dev/$name
    done
    mount --rbind dev /dev
"""


def launch_with(project, script):
    need_root("fake a GPU")
    script = f'cd {project.top}; {script} {DEVICES} cd {project.dir}; exec "$@"'
    project.launcher = ["unshare", "--mount", "sh", "-ec", script, "sh"]


def add_amd_gpu(project, version):
    for node, target in enumerate([0, version]):
        text = f"cpu_cores_count 0\ngfx_target_version {target}\n"
        project.write(f"../class/kfd/kfd/topology/nodes/{node}/properties", text)
    project.write("../dev/kfd", "kfd")
    project.write("../dev/dri/renderD128", "render")
    launch_with(project, "mount --bind class /sys/class;")


def add_nvidia_gpu(project):
    project.write("../dev/nvidia0", "nvidia")
    project.write("../bin/nvidia-smi", "#!/bin/sh\necho 'Tesla V100, 7.0, 580.1'\n", 0o755)
    project.env["PATH"] = f"{project.top}/bin:{project.env['PATH']}"
    empty = project.write("../driver/empty.c", "")
    driver = empty.parent / "libcuda.so.580.1"
    sh("gcc", "-shared", "-Wl,-soname,libcuda.so.1", empty, "-o", driver)
    sh("ldconfig", "-n", driver.parent)
    sh("ldconfig", "-iX", "-C", project.top / "ld.so.cache", driver.parent)
    launch_with(project, "mount --bind ld.so.cache /etc/ld.so.cache;")
