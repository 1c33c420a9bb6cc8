import csv
import logging
import os
import secrets
import time
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

ROOT = Path(__file__).parent.parent
SAMPLE = ROOT / "hsrnn_dist/sample"
STORED = ROOT / "tests/stored/v1"
RANKER, CLASSIFIER = str(STORED / "hsrnn"), str(STORED / "bert_mtl")


def sample_rows(name):
    with (SAMPLE / f"{name}.csv").open(newline="", encoding="utf-8") as stream:
        return list(csv.DictReader(stream))


def write_csv(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="", encoding="utf-8") as stream:
        writer = csv.DictWriter(stream, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


@contextmanager
def s3_server(host="127.0.0.1"):
    """A real S3 server in this process."""
    import boto3
    from moto.server import ThreadedMotoServer

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer(host, 0, verbose=False)
    server.start()
    endpoint = f"http://{host}:{server.get_host_and_port()[1]}"
    try:
        with patch.dict(os.environ, AWS_ENDPOINT_URL=endpoint, AWS_ENDPOINT_URL_S3=endpoint):
            boto3.client("s3", endpoint_url=endpoint).create_bucket(Bucket="bucket")
            yield "s3://bucket"
    finally:
        server.stop()


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.05)


def isolate():
    """Keeps this process and its children from any hub, cloud or Ray cluster that they did not start."""
    os.environ.update(HF_HUB_OFFLINE="1", RAY_ADDRESS="local", AWS_EC2_METADATA_DISABLED="true")
    os.environ.update(AWS_ACCESS_KEY_ID="test", AWS_SECRET_ACCESS_KEY="test")
    os.environ.update(AWS_REGION="us-east-1", AWS_DEFAULT_REGION="us-east-1")
    os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(16))  # Or two Rays race to write the file.
    for name in ("HSRNN_DATA", "HSRNN_STORAGE", "RAY_API_SERVER_ADDRESS", "AWS_PROFILE", "AWS_SESSION_TOKEN"):
        os.environ.pop(name, None)
