"""Other programs, as judges and as servers."""

import contextlib
import os
import shutil
import socket
import subprocess
import time

import pytest

SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


def program(name):
    path = shutil.which(name, path=SYSTEM_PATH) or shutil.which(name)
    if not path:
        pytest.skip(f"{name} is not installed")
    return path


def need_root(why):
    if os.geteuid() != 0:
        pytest.skip(f"only root can {why}")


def sh(name, *arguments, **options):
    command = [program(name), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
    return done.stdout.strip()


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, what):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.02)


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def daemon(command, port, log, **options):
    with open(log, "w") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output, **options)
    try:
        wait_until(lambda: listens(port) or process.poll() is not None, f"{command[0]} listens")
        assert process.poll() is None, log.read_text()
        yield process
    finally:
        process.terminate()
        process.wait()


@contextlib.contextmanager
def ssh_agent(path):
    """It removes its socket as it ends, so nothing may clear the folder before it has."""
    command = [program("ssh-agent"), "-D", "-a", path]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as agent:
        try:
            wait_until(path.exists, "ssh-agent listens")
            yield path
        finally:
            agent.terminate()


def certificate(folder):
    """A self-signed certificate for 127.0.0.1, and its key."""
    pem, key = folder / "certificate.pem", folder / "key.pem"
    request = "req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=127.0.0.1"
    names = "subjectAltName=IP:127.0.0.1,DNS:localhost"
    sh("openssl", *request.split(), "-addext", names, "-out", pem, "-keyout", key)
    return pem, key
