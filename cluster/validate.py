#!/usr/bin/env python3
"""Check the cluster files against their schemas: cluster/validate.py [KUBERAY/ray-operator/config/crd/bases]

The VM file's schema comes with Ray. KubeRay's are in a checkout of github.com/ray-project/kuberay.
"""

import json
import sys
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path
from typing import Any

import yaml
from jsonschema import Draft7Validator

HERE = Path(__file__).parent


def strict(schema: Any) -> Any:
    """Kubernetes drops a misspelt field in silence. Here it is an error."""
    if not isinstance(schema, dict):
        return schema
    closed = (
        {"additionalProperties": False} if schema.get("type") == "object" and "properties" in schema else {}
    )
    return closed | {key: strict(value) for key, value in schema.items()}


def schemas(definitions: Path | None) -> Iterator[tuple[Path, Any]]:
    yield HERE / "vms.yaml", json.loads((files("ray") / "autoscaler/ray-schema.json").read_text())
    for file in sorted(HERE.glob("kuberay/*.yaml")) if definitions else ():
        manifest = yaml.safe_load(file.read_text())
        group, _, name = manifest["apiVersion"].partition("/")
        if definitions and group == "ray.io":
            definition = yaml.safe_load(
                (definitions / f"ray.io_{manifest['kind'].lower()}s.yaml").read_text()
            )
            (version,) = (version for version in definition["spec"]["versions"] if version["name"] == name)
            yield file, strict(version["schema"]["openAPIV3Schema"])


if __name__ == "__main__":
    failed = False
    for file, schema in schemas(Path(sys.argv[1]) if sys.argv[1:] else None):
        errors = list(Draft7Validator(schema).iter_errors(yaml.safe_load(file.read_text())))
        print(f"{file}: {'; '.join(f'{error.json_path}: {error.message}' for error in errors) or 'valid'}")
        failed |= bool(errors)
    sys.exit(failed)
