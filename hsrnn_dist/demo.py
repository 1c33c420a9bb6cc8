"""`hsrnn demo`: the whole path, on the bundled sample."""

from pathlib import Path

import pyarrow.parquet as pq

from hsrnn_dist.addresses import lasting
from hsrnn_dist.config.loading import load_config
from hsrnn_dist.config.schema import ClusterConfig
from hsrnn_dist.console import say, show_table
from hsrnn_dist.corpora.catalog import SAMPLE_FOLDER
from hsrnn_dist.errors import UserError
from hsrnn_dist.labelling.job import run_labelling
from hsrnn_dist.labelling.settings import Settings
from hsrnn_dist.ray_session import ray_session
from hsrnn_dist.training.run import train

_FAMILIES = ("hsrnn", "bert_mtl")
_SHOWN = ["id", "text", "reader_emotion_ranked", "hate_label", "hate_type_label", "emotion_label"]


def run_demo(output: str) -> None:
    if "://" in (output := lasting(output)):
        raise UserError(f"{output}: the demo writes to a local or mounted folder")
    folder = Path(output).expanduser()
    # The demo replaces an earlier demo, and nothing else.
    marker = folder / ".demo"
    for name in (*_FAMILIES, "labelled"):
        if (folder / name).exists() and not marker.exists():
            raise UserError(f"{folder / name} exists and is not from the demo; choose another --output")
    folder.mkdir(parents=True, exist_ok=True)
    marker.touch()

    with ray_session():
        for family in _FAMILIES:
            say(f"== Training {family} on the sample")
            train(load_config(SAMPLE_FOLDER / f"{family}.yaml"), folder / family, overwrite=True)
        say("== Labelling Chinese and English text")
        models = [str(folder / family / "model") for family in _FAMILIES]
        inputs = [str(SAMPLE_FOLDER / "unlabelled.csv")]
        run_labelling(inputs, models, str(folder / "labelled"), Settings(), ClusterConfig(), relabel=True)

    rows = pq.read_table(folder / "labelled" / "labels", columns=_SHOWN).to_pylist()
    print(f"\nRows of {folder / 'labelled' / 'labels'}:\n")
    show_table(
        _SHOWN,
        [[", ".join(cell) if isinstance(cell, list) else cell for cell in row.values()] for row in rows],
    )
    print(
        "\nThese models are only a demonstration. They are tiny, and learned from a few hundred"
        "\nmodel-written, model-labelled texts. Do not use their labels."
    )
