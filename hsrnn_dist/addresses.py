"""Where a relative path points. A Ray job runs in a temporary copy of the code, so there it needs a root."""

import os
from pathlib import Path

from hsrnn_dist.errors import UserError
from hsrnn_dist.storage import Location

_ADVICE = "give an absolute path or an s3:// address, or set HSRNN_STORAGE on the cluster"


def in_ray_job() -> bool:
    return "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ


def job_storage() -> str | None:
    return os.environ.get("HSRNN_STORAGE") if in_ray_job() else None


def lasting(address: str | Path) -> str:
    """An address that must mean the same after the job has ended."""
    if not (in_ray_job() and _is_relative(str(address))):
        return str(address)
    if not (root := job_storage()):
        raise UserError(f"{address} would be in this Ray job's temporary folder; {_ADVICE}")
    return _under(root, str(address))


def located(address: str) -> str:
    """An address to read. If it is not here, it is sought under a job's $HSRNN_STORAGE, then $HSRNN_DATA."""
    top = next(iter(Path(address).parts), "")
    if _is_relative(address) and not Path(top).exists():
        for root in (job_storage(), os.environ.get("HSRNN_DATA")):
            if root and (Location.of(root) / top).exists():
                return _under(root, address)
    return address


def not_found(address: str | Path, kind: str = "") -> UserError:
    hint = (
        f"; the job's upload leaves it out, so {_ADVICE}"
        if in_ray_job() and _is_relative(str(address))
        else ""
    )
    return UserError(f"{kind} not found: {address}{hint}".strip())


def _is_relative(address: str) -> bool:
    return "://" not in address and not Path(address).expanduser().is_absolute()


def _under(root: str, address: str) -> str:
    return f"{Location.of(root)}/{address.removeprefix('./')}"
