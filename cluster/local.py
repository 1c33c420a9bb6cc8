#!/usr/bin/env python3
"""A Ray cluster on this machine: cluster/local.py start [RAY_START_OPTIONS...], then cluster/local.py stop

It needs a token, and its dashboard listens on loopback. A job's relative paths are under $HSRNN_STORAGE,
which is this checkout unless it is set.
"""

import argparse
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
from ray._common.utils import get_ray_address_file

CHECKOUT = Path(__file__).resolve().parent.parent
ADDRESS_FILE = Path(get_ray_address_file(None))
"""Where `ray start --head` tells later commands to connect."""
STOP_SECONDS = 5


def running(state: Path) -> set[psutil.Process]:
    """The processes that carry this cluster's mark, which they inherit from `start` alone."""
    found = set()
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.environ().get("HSRNN_LOCAL_CLUSTER") == str(state) and process.pid != os.getpid():
                # Ray's workers overwrite their environment with their titles.
                found.update([process, *process.children(recursive=True)])
    return found


def start(state: Path, options: list[str]) -> None:
    if running(state):
        sys.exit("error: this cluster is running already")
    tools = Path(sys.executable).parent
    environment = {
        "HSRNN_STORAGE": str(CHECKOUT),
        "RAY_USAGE_STATS_ENABLED": "0",
        **os.environ,
        "HSRNN_LOCAL_CLUSTER": str(state),
        "RAY_AUTH_MODE": "token",
        "PATH": f"{tools}{os.pathsep}{os.environ['PATH']}",  # For the shebangs in jobs/.
    }
    ray = str(tools / "ray")
    subprocess.run([ray, "get-auth-token", "--generate"], env=environment, check=True, capture_output=True)
    joins = any(option.startswith("--address") for option in options)
    role = [] if joins else ["--head", "--dashboard-host", "127.0.0.1"]
    # A command that runs Ray in its own process holds the agent's usual port, and no job could be submitted.
    role += ["--dashboard-agent-listen-port", "0"]
    state.mkdir(parents=True, exist_ok=True)
    began = time.time()
    with (log := state / "start.log").open("w") as output:
        started = subprocess.run(
            [ray, "start", *role, *options],
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    if started.returncode:
        stop(state)
        sys.exit(f"error: Ray did not start; see {log}")
    if not joins and ADDRESS_FILE.exists() and ADDRESS_FILE.stat().st_mtime >= began:
        (state / "address").write_text(ADDRESS_FILE.read_text())
    print(f"Ray is running, with relative paths under {environment['HSRNN_STORAGE']}. Log: {log}")


def stop(state: Path) -> None:
    """Not `ray stop`, which ends every Ray process on the machine."""
    processes = running(state)
    for end in (psutil.Process.terminate, psutil.Process.kill):
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                end(process)
        processes = {*psutil.wait_procs(processes, STOP_SECONDS)[1], *running(state)}
    with suppress(FileNotFoundError):
        if ADDRESS_FILE.read_text() == (state / "address").read_text():
            ADDRESS_FILE.unlink()
        (state / "address").unlink()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("action", choices=["start", "stop"])
    parser.add_argument("--state", type=Path, default=CHECKOUT / "runs/cluster", help="A folder for its log.")
    arguments, ray_options = parser.parse_known_args()
    if arguments.action == "start":
        start(arguments.state.resolve(), ray_options)
    else:
        stop(arguments.state.resolve())
