"""Ray Data over a transformers pipeline: python -m benchmarks.ray_pipeline INPUT.csv MODEL OUTPUT"""

import os
import sys
from typing import Any

import ray
import ray.data


class Classifier:
    def __init__(self, model: str) -> None:
        from transformers import pipeline

        self.classify = pipeline("text-classification", model, device="cpu")

    def __call__(self, batch: dict[str, Any]) -> dict[str, Any]:
        results = self.classify(
            list(batch["text"]), batch_size=len(batch["text"]), truncation=True, max_length=128
        )
        return {
            **batch,
            "label": [row["label"] for row in results],
            "score": [row["score"] for row in results],
        }


if __name__ == "__main__":
    source, model, output = sys.argv[1:]
    cores = len(os.sched_getaffinity(0))
    ray.init(
        num_cpus=cores + 2, include_dashboard=False
    )  # Two spare, or the actors starve reading and writing.
    ray.data.read_csv(source).repartition(8 * cores).map_batches(
        Classifier,
        fn_constructor_args=[model],
        batch_size=32,
        num_cpus=1,
        compute=ray.data.ActorPoolStrategy(size=cores),
    ).write_parquet(output)
