"""What `hsrnn train` does about the arguments that it is not given."""

import hashlib
from pathlib import Path

from hsrnn_dist.addresses import in_ray_job, job_storage
from hsrnn_dist.config.schema import Config
from hsrnn_dist.corpora.catalog import SAMPLE_FOLDER


def with_sample(config: str | None, overrides: list[str]) -> tuple[str, list[str]]:
    """The config and its overrides. Without a config, the sample's."""
    if config and ("=" not in config or config.endswith((".yaml", ".yml"))):
        return config, overrides
    return str(SAMPLE_FOLDER / "hsrnn.yaml"), [config, *overrides] if config else overrides


def default_output(path: str, config: Config, is_trial: bool) -> str:
    """The same for the same settings, so that repeating a command resumes its run."""
    settings = config.model_dump_json(include={"seed", "data", "model", "train"})
    name = "sample" if is_trial else f"{Path(path).stem}-{hashlib.sha256(settings.encode()).hexdigest()[:8]}"
    return f"~/hsrnn/runs/{name}" if in_ray_job() and not job_storage() else f"runs/{name}"
