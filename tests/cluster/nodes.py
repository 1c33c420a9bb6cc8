"""Two one-core Ray nodes from cluster/local.py: on loopback, or where cluster/two-nodes.sh has set up."""

import os
import secrets
import shutil
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil

from cluster.local import running
from tests.support import ROOT

SECOND_NAMESPACE = os.environ.get("SECOND_NAMESPACE")
HEAD_IP, SECOND_IP = ("10.77.0.1", "10.77.0.2") if SECOND_NAMESPACE else ("127.0.0.1", "127.0.0.1")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class Nodes:
    def __init__(self, folder, ray_folder, storage):
        self.folder, self.port, self.dashboard = folder, free_port(), free_port()
        self.environment = {
            **{name: value for name, value in os.environ.items() if name != "RAY_ADDRESS"},
            "HOME": str(folder),
            "HSRNN_STORAGE": storage,
            "RAY_TMPDIR": ray_folder,
            "RAY_AUTH_TOKEN": secrets.token_hex(16),
            "RAY_NODE_TYPE_NAME": "test",  # As on a cluster that can grow.
        }
        if not SECOND_NAMESPACE:  # Notice a dead node in two seconds, not twenty.
            self.environment |= {
                "RAY_health_check_period_ms": "400",
                "RAY_health_check_initial_delay_ms": "0",
            }
        self.checkout = folder / "checkout"
        for name in ("hsrnn_dist", "jobs", "configs"):
            shutil.copytree(ROOT / name, self.checkout / name, symlinks=True)
        shutil.copy(ROOT / ".rayignore", self.checkout)
        for name in ("runs/old/model.safetensors", "corpora/big.csv", "dump"):
            (file := self.checkout / name).parent.mkdir(parents=True, exist_ok=True)
            file.touch()
            os.truncate(file, 2 << 30)

    def local(self, action, name, *options, prefix=()):
        command = [*prefix, sys.executable, ROOT / "cluster/local.py", action, "--state", self.folder / name]
        subprocess.run([*command, *map(str, options)], env=self.environment, check=True)

    def start(self, name, ip, *options, prefix=()):
        small = "--num-cpus=1", "--num-gpus=0", "--object-store-memory=200000000"
        own_ports = "--dashboard-agent-listen-port=0", "--min-worker-port=0", "--max-worker-port=0"
        self.local("start", name, *small, *own_ports, f"--node-ip-address={ip}", *options, prefix=prefix)

    def start_head(self):
        self.start("head", HEAD_IP, f"--port={self.port}", f"--dashboard-port={self.dashboard}")

    def start_second(self):
        prefix = ()
        if SECOND_NAMESPACE:
            self.link("up")
            own_disks = 'mount -t tmpfs none /tmp && mount -t tmpfs none /dev/shm && exec "$@"'
            prefix = "ip", "netns", "exec", SECOND_NAMESPACE, "sh", "-c", own_disks, "sh"
        own_folder = f"--temp-dir={self.environment['RAY_TMPDIR']}/2"
        self.start("second", SECOND_IP, f"--address={HEAD_IP}:{self.port}", own_folder, prefix=prefix)

    def kill_second(self):
        """With its cable cut first, the head sees only silence, as after a power cut."""
        if SECOND_NAMESPACE:
            self.link("down")
        processes = running(self.folder / "second")
        assert processes
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.kill()

    def link(self, state):
        subprocess.run(["ip", "-n", SECOND_NAMESPACE, "link", "set", "eth0", state], check=True)

    def submit(self, *arguments, **changes):
        environment = {**self.environment, "RAY_ADDRESS": f"http://127.0.0.1:{self.dashboard}"}
        command = [Path(sys.executable).parent / "ray", "job", "submit", "--working-dir", ".", *arguments]
        return subprocess.Popen(
            command,
            cwd=self.checkout,
            env={**environment, "PYTHONUNBUFFERED": "1", **changes},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
