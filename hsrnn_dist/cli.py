"""The `hsrnn` command. Heavy imports sit inside the commands, so that --help is instant."""

import io
import json
import sys
from collections.abc import Sequence
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

import hsrnn_dist
from hsrnn_dist.console import printable
from hsrnn_dist.errors import ClusterError, UserError
from hsrnn_dist.printing import print_evaluation, print_stats

if TYPE_CHECKING:
    from hsrnn_dist.config.schema import Source

_TYPER: dict[str, Any] = {
    "add_completion": False,
    "pretty_exceptions_enable": False,
    "rich_markup_mode": None,
}
app = typer.Typer(help="Train emotion and hate speech models, and label text with them.", **_TYPER)
corpus_app = typer.Typer(help="Download corpora and look at them.", **_TYPER)
app.add_typer(corpus_app, name="corpus")


class Precision(StrEnum):
    auto = "auto"
    fp32 = "fp32"
    bf16 = "bf16"
    fp16 = "fp16"
    int8 = "int8"


class ExportFormat(StrEnum):
    jsonl = "jsonl"
    texar = "texar"


class Device(StrEnum):
    auto = "auto"
    cpu = "cpu"
    gpu = "gpu"


Corpus = Annotated[str, Argument(help="A corpus under $HSRNN_DATA, or your own table.")]
Models = Annotated[
    list[str], Option("--model", help="A model folder or Hugging Face classifier. Repeatable.")
]
TextColumn = Annotated[str, Option(help="The column that holds the text.")]
LabelColumns = Annotated[
    list[str] | None, Option("--label", help="HEAD=COLUMN, or a column's name. Repeatable.")
]
Votes = Annotated[str, Option(help="Comma-separated columns of vote counts.")]
Intensities = Annotated[str, Option(help="Comma-separated columns of intensities.")]
Encoding = Annotated[str | None, Option(help="The files' encoding. Default: detected.")]
PrecisionOption = Annotated[Precision, Option(help="auto is the fastest that the model passed its check in.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON instead of tables.")]


@app.command()
def demo(output: Annotated[str, Option(help="The folder to write to.")] = "runs/demo") -> None:
    """Train two toy models on the bundled sample, and label a few texts."""
    from hsrnn_dist.demo import run_demo

    run_demo(output)


@app.command()
def train(
    config: Annotated[str | None, Argument(help="A YAML file. Default: a toy HSRNN on the sample.")] = None,
    overrides: Annotated[list[str] | None, Argument(help="KEY=VALUE, such as train.epochs=5.")] = None,
    output: Annotated[
        str | None, Option(help="The run folder, local or s3://. Default: one in runs/, named by the config.")
    ] = None,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace a finished run, or an interrupted one with other settings.")
    ] = False,
) -> None:
    """Train a model with Ray Train and DeepSpeed, or resume an interrupted run."""
    from hsrnn_dist.config.loading import load_config
    from hsrnn_dist.training.defaults import default_output, with_sample

    path, overrides = with_sample(config, overrides or [])
    settings = load_config(path, overrides)
    from hsrnn_dist.training import run

    # The sample alone replaces its own earlier run, so that it can always test a cluster.
    is_trial = not (config or output)
    run.train(settings, output or default_output(path, settings, is_trial), overwrite or is_trial)


@app.command()
def sweep(
    config: Annotated[str, Argument(help="A YAML file: training settings, and a sweep section.")],
    overrides: Annotated[
        list[str] | None, Argument(help="KEY=VALUE, such as sweep.grid.train.lr=[1e-5,3e-5].")
    ] = None,
    output: Annotated[
        str | None,
        Option(help="The sweep's folder, local or s3://. Default: one in runs/, named by the config."),
    ] = None,
    overwrite: Annotated[
        bool,
        Option("--overwrite", help="Replace a finished sweep, or an interrupted one with other settings."),
    ] = False,
) -> None:
    """Try settings over folds and seeds with Ray Tune, and keep the best. Run it again to resume."""
    from hsrnn_dist.config.sweep import load_sweep
    from hsrnn_dist.training.defaults import default_output

    space = load_sweep(config, overrides or [])
    from hsrnn_dist.sweeps.run import run_sweep

    run_sweep(
        space, output or default_output(config, space.examples[0], is_trial=False) + "-sweep", overwrite
    )


@app.command()
def distill(
    config: Annotated[str, Argument(help="A YAML file: the student's settings, and a distill section.")],
    teachers: Annotated[list[str], Option("--teacher", help="A model folder. Repeatable.")],
    output: Annotated[str, Option(help="The run folder, local or s3://.")],
    overrides: Annotated[list[str] | None, Argument(help="KEY=VALUE, such as distill.texts=posts/.")] = None,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace a finished run, or an interrupted one with other settings.")
    ] = False,
) -> None:
    """Have teachers label unlabelled text, and train a small student on it. Run it again to resume."""
    from hsrnn_dist.config.distill import load_student

    settings = load_student(config, overrides or [])
    from hsrnn_dist.distillation import run

    run.distill(settings, teachers, output, overwrite)


@app.command()
def label(
    inputs: Annotated[list[str], Argument(help="Files, folders or globs, local or s3://.")],
    models: Models,
    output: Annotated[str, Option(help="The label folder, local or s3://.")],
    text_column: TextColumn = "text",
    id_column: Annotated[
        str | None, Option(help="Default: the column 'id', or one made from file and row.")
    ] = None,
    keep: Annotated[list[str] | None, Option(help="A column to copy to the output. Repeatable.")] = None,
    whole_files: Annotated[
        bool, Option("--whole-files", help="A .txt file is one row, not one a line.")
    ] = False,
    encoding: Encoding = None,
    relabel: Annotated[
        bool, Option("--relabel", help="Redo labels made with another model or settings.")
    ] = False,
    max_reject_share: Annotated[
        float, Option(min=0, max=1, help="Exit 2 above this share of rejects.")
    ] = 0.1,
    workers: Annotated[int | None, Option(min=1, help="Default: one a GPU, or else one a core.")] = None,
    device: Annotated[Device, Option(help="auto uses GPUs if the cluster has any.")] = Device.auto,
    cpus_per_worker: Annotated[
        int | None, Option(min=1, help="Default: an equal share of the cluster.")
    ] = None,
    gpus_per_worker: Annotated[float, Option(min=0.01, max=1, help="Below 1, workers share a GPU.")] = 1.0,
    wait_seconds: Annotated[
        float, Option(min=0, help="How long the cluster gets to grow, or other jobs to make room.")
    ] = 900,
    precision: PrecisionOption = Precision.auto,
) -> None:
    """Label new and changed files, and write Parquet."""
    from hsrnn_dist.config.schema import ClusterConfig
    from hsrnn_dist.labelling.job import run_labelling
    from hsrnn_dist.labelling.settings import Settings

    settings = Settings.of(text_column, id_column, keep or (), whole_files, encoding, precision.value)
    cluster = ClusterConfig(
        workers=workers,
        device=device.value,
        cpus_per_worker=cpus_per_worker,
        gpus_per_worker=gpus_per_worker,
        wait_seconds=wait_seconds,
    )
    run_labelling(inputs, models, output, settings, cluster, relabel, max_reject_share)


@app.command()
def predict(
    texts: Annotated[list[str], Argument(help="The texts to label.")],
    models: Models,
    precision: PrecisionOption = Precision.auto,
) -> None:
    """Print one line of JSON for each text. Starts no Ray."""
    for text, labels in zip(texts, hsrnn_dist.load(*models, precision=precision).predict(texts), strict=True):
        print(json.dumps({"text": text, **labels}, ensure_ascii=False))


@app.command()
def explain(
    text: Annotated[str, Argument(help="The text to explain.")],
    models: Models,
    output: Annotated[str, Option(help="The HTML page to write.")],
) -> None:
    """Write a page that shows which words and sentences gave a text its labels."""
    from hsrnn_dist.reports.explanation import write_explanation

    # In a reduced precision, rounding would pass for the effect of a word.
    write_explanation(hsrnn_dist.load(*models, precision="fp32"), text, output)


@app.command()
def export(
    labelled: Annotated[str, Argument(help="A folder that hsrnn label wrote.")],
    output: Annotated[str, Option(help="The folder to write to, local or s3://.")],
    format: Annotated[
        ExportFormat, Option(help="texar is by sentence, with two emotions.")
    ] = ExportFormat.jsonl,
    head: Annotated[str | None, Option(help="The head of the control labels, if there are several.")] = None,
    emotion: Annotated[list[str] | None, Option(help="A label to keep. Repeatable. Default: all.")] = None,
    strongest: Annotated[
        bool, Option("--strongest", help="Give a row its strongest --emotion, even if another label leads.")
    ] = False,
    min_confidence: Annotated[float, Option(min=0, max=1, help="The lowest score of that label.")] = 0,
    harmless: Annotated[
        list[str] | None, Option(help="HEAD=LABEL: any other label is hateful. Repeatable.")
    ] = None,
    include_hateful: Annotated[bool, Option("--include-hateful", help="Keep hateful rows.")] = False,
    sentences: Annotated[
        bool, Option("--sentences", help="A row a sentence, with its document's label.")
    ] = False,
    document_column: Annotated[
        str | None, Option(help="A kept column. Rows with the same value go to the same split.")
    ] = None,
    balance: Annotated[bool, Option(help="Cut every label down to the size of the rarest.")] = True,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace an earlier export.")] = False,
) -> None:
    """Turn labelled rows into training data for a text generator."""
    from hsrnn_dist.generation.export import Request, export

    options = min_confidence, harmless or [], include_hateful, sentences, balance, document_column, strongest
    export(labelled, output, Request(format.value, head, emotion or [], *options), overwrite)


@app.command()
def generate(
    texts: Annotated[list[str], Argument(help="The texts to rewrite.")],
    model: Annotated[str, Option(help="A generator's model folder.")],
    to: Annotated[str, Option(help="The label that the rewrites should have, such as Joy.")],
) -> None:
    """Rewrite texts with another emotion, and print one line of JSON for each. Starts no Ray."""
    for text, rewrite in zip(texts, hsrnn_dist.load_generator(model).rewrite(texts, to), strict=True):
        print(json.dumps({"text": text, "rewrite": rewrite}, ensure_ascii=False))


@app.command()
def evaluate(
    corpus: Corpus,
    model: Annotated[str, Option(help="A model folder or Hugging Face classifier.")],
    by: Annotated[str | None, Option(help="Also score each value of this column.")] = None,
    split: Annotated[str, Option(help="held-out, train, validation, test or all.")] = "held-out",
    text_column: TextColumn = "text",
    labels: LabelColumns = None,
    votes: Votes = "",
    intensities: Intensities = "",
    encoding: Encoding = None,
    precision: PrecisionOption = Precision.auto,
    as_json: AsJson = False,
) -> None:
    """Score a model on labelled rows that it was not trained on."""
    from hsrnn_dist.tasks import evaluation

    source = _source(corpus, text_column, labels, votes, intensities, encoding)
    report = evaluation.evaluate(hsrnn_dist.load(model, precision=precision), source, split, by)
    if as_json:
        return _print_json(report)
    print_evaluation(report, by)


@corpus_app.command()
def stats(
    corpus: Corpus,
    text_column: TextColumn = "text",
    labels: LabelColumns = None,
    votes: Votes = "",
    intensities: Intensities = "",
    encoding: Encoding = None,
    cross: Annotated[
        tuple[str, str] | None,
        Option(help="Two heads or columns to cross-tabulate and test for association."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Print sizes, label counts, and rows left out by reason."""
    from hsrnn_dist.corpora.catalog import read_corpus
    from hsrnn_dist.corpora.stats import corpus_stats

    source = _source(corpus, text_column, labels, votes, intensities, encoding)
    report = corpus_stats(table := read_corpus(source, ("hate", "hate_type", "emotion", "label")))
    if cross:
        from hsrnn_dist.corpora.crosstab import crosstab

        report["cross"] = crosstab(table, *cross)
    if as_json:
        return _print_json(report)
    print_stats(corpus, report)


@corpus_app.command()
def save(
    corpus: Annotated[str, Argument(help="A corpus under $HSRNN_DATA.")],
    output: Annotated[str, Option(help="The .parquet file to write, local or s3://.")],
) -> None:
    """Write a published corpus's texts to a file that hsrnn label reads."""
    from hsrnn_dist.config.schema import Source
    from hsrnn_dist.corpora.catalog import read_corpus
    from hsrnn_dist.corpora.exported import save_texts

    table = read_corpus(Source(path=corpus))
    print(printable(f"Wrote {save_texts(table, output):,} texts of {len(table):,} rows to {output}"))


@corpus_app.command()
def download(
    names: Annotated[list[str] | None, Argument(help="goemotions, davidson or cold. Default: all.")] = None,
    mirror: Annotated[str | None, Option(help="A server with the same paths as GitHub's raw files.")] = None,
) -> None:
    """Download openly licensed corpora into $HSRNN_DATA, or else ~/hsrnn/corpora."""
    from hsrnn_dist.corpora.download import HOST, download

    for line in download(names or [], mirror or HOST):
        print(printable(line))


def _source(
    corpus: str,
    text_column: str,
    labels: list[str] | None,
    votes: str,
    intensities: str,
    encoding: str | None,
) -> "Source":
    from hsrnn_dist.config.schema import Source

    if votes and intensities:
        raise UserError("give --votes or --intensities, not both")
    return Source(
        path=corpus,
        text_column=text_column,
        labels={pair.split("=", 1)[0]: pair.split("=", 1)[-1] for pair in labels or ()},
        votes=[name.strip() for name in votes.split(",") if name],
        intensities=[name.strip() for name in intensities.split(",") if name],
        encoding=encoding,
    )


def _print_json(report: dict[str, Any]) -> None:
    print(json.dumps(report, indent=2, ensure_ascii=False))


def main(arguments: Sequence[str] | None = None) -> None:
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # JSON is UTF-8, whatever the locale.
    try:
        sys.exit(app(arguments or ["--help"], prog_name="hsrnn", standalone_mode=False))
    except (UserError, PermissionError, NotADirectoryError, FileExistsError) as error:
        status, message = 2, str(error)
    except typer.TyperException as error:
        status, message = 2, error.format_message()
    except (OSError, ClusterError) as error:  # A full disk, an unreachable server, dying workers.
        status, message = 1, str(error)
    except typer.Abort:
        sys.exit(130)
    print("error:", " ".join(printable(message).split()), file=sys.stderr)
    sys.exit(status)
