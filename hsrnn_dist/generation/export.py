"""`hsrnn export`, from a label folder to a generator's training files."""

import json
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import ray.data

from hsrnn_dist.addresses import lasting, located
from hsrnn_dist.console import say
from hsrnn_dist.corpora.corpus import SPLITS, left_out_counts, usable
from hsrnn_dist.corpora.exported import EXPORT_RECORD
from hsrnn_dist.corpora.spool import chunks, in_lists, rows_where, spool, values
from hsrnn_dist.errors import UserError, suggest
from hsrnn_dist.generation.selection import CANDIDATES, Filter, chosen_rows, splits_of
from hsrnn_dist.labelling.folder import LabelFolder
from hsrnn_dist.lock import exclusive
from hsrnn_dist.ray_session import muted_stdout, ray_session, this_node
from hsrnn_dist.storage import Location

_TASK_BYTES = 8 << 20
_TEXAR_WORDS, _TEXAR_SPLITS = 20, {"train": "train", "validation": "dev", "test": "test"}
_HARMLESS = {"hate": "NOT", "hate_type": "NONE"}


@dataclass(frozen=True)
class Request:
    format: str = "jsonl"
    head: str | None = None
    emotions: Sequence[str] = ()
    min_confidence: float = 0
    harmless: Sequence[str] = ()
    """HEAD=LABEL"""
    include_hateful: bool = False
    sentences: bool = False
    balance: bool = True
    document_column: str | None = None
    strongest: bool = False


def export(labelled: str, output: str, request: Request, overwrite: bool = False) -> dict[str, Any]:
    """Returns what it writes to export.json."""
    folder, root = LabelFolder(Location.of(located(labelled)), lambda: None), Location.of(lasting(output))
    if not (manifest := folder.manifest()):
        raise UserError(f"{labelled} is not a folder that hsrnn label wrote")
    rule = _filter(
        request, pq.read_schema((folder.labels / "schema.parquet").path, filesystem=folder.root.fs)
    )
    root.require_bucket()
    _check_output(root, overwrite)
    candidates = _candidates(folder, rule)
    table, left_out = usable(candidates), left_out_counts(candidates)
    found = set(table["label"].unique().to_pylist())
    missing = [label for label in rule.emotions if label not in found]
    if not found or (missing and (request.emotions or rule.max_words)):
        causes = (
            ", ".join(f"{count:,} {reason}" for reason, count in left_out.items()) or "the folder has no rows"
        )
        raise UserError(f"no row is left for {' or '.join(missing)} ({causes})")
    kept, dropped = chosen_rows(table, request.balance)
    table = rows_where(table, kept)
    parts = {name: rows_where(table, splits_of(table) == number) for number, name in enumerate(SPLITS)}
    files = _texar(parts, rule.emotions) if request.format == "texar" else _json_lines(parts)
    record = {
        "labels": str(folder.root),
        "model_id": manifest["model_id"],
        "options": asdict(request) | {"head": rule.head, "emotions": rule.emotions},
        "rows": {name: dict(Counter(values(part, "label"))) for name, part in parts.items()},
        "rows_without_hate_label": pc.sum(table["is_unchecked"]).as_py(),
        "left_out": left_out | {reason: count for reason, count in dropped.items() if count},
        "files": list(files),
    }
    _write(root, files, record, overwrite)
    say(f"Wrote {', '.join(f'{len(part):,} {name}' for name, part in parts.items())} rows to {root}")
    for reason, count in record["left_out"].items():
        say(f"  {count:,} left out: {reason}")
    say(f"  {record['rows_without_hate_label']:,} of those written had no hate label")
    return record


def _filter(request: Request, schema: pa.Schema) -> Filter:
    heads = {
        own.name.removesuffix("_scores"): own.type.names for own in schema if pa.types.is_struct(own.type)
    }

    def spelt(head: str, label: str) -> str:
        if head not in heads:
            raise UserError(f"the labels have no head '{head}'; {suggest(head, heads)}")
        for known in (*heads[head], "none"):  # What a multi-label Hugging Face classifier gives a clean text.
            if known.casefold() == label.casefold():
                return known
        advice = f"name the harmless one with --harmless {head}=LABEL" if _HARMLESS.get(head) == label else ""
        raise UserError(f"{head} has no label '{label}'; {advice or suggest(label, heads[head])}")

    harmless = {head: label for head, label in _HARMLESS.items() if head in heads}
    harmless |= {pair.partition("=")[0]: pair.partition("=")[2] for pair in request.harmless}
    choices = [head for head in heads if head not in harmless]
    if (head := request.head) is None:
        if len(choices) != 1:
            raise UserError(f"name the head of the control labels with --head: {', '.join(choices or heads)}")
        (head,) = choices
    is_texar = request.format == "texar"
    names = request.emotions or (["Sorrow", "Joy"] if is_texar else heads.get(head, [""]))
    emotions = list(dict.fromkeys(spelt(head, name) for name in names))
    if is_texar and len(emotions) != 2:
        raise UserError("texar's files have two labels; give --emotion twice")
    plain = [own.name for own in schema if not pa.types.is_nested(own.type)]
    if (column := request.document_column) and column not in plain:
        raise UserError(f"the labels have no column '{column}'; hsrnn label copies one with --keep")
    return Filter(
        head,
        emotions,
        request.min_confidence,
        {own: spelt(own, label) for own, label in harmless.items()},
        request.include_hateful,
        by_sentence=request.sentences or is_texar,
        max_words=_TEXAR_WORDS if is_texar else None,
        document_column=column or "text",
        takes_strongest=request.strongest,
    )


def _candidates(folder: LabelFolder, rule: Filter) -> pa.Table:
    tasks: dict[int, list[str]] = defaultdict(list)
    size = 0
    for file, info in folder.label_files():
        tasks[size // _TASK_BYTES].append(file.path)
        size += info.size
    if not tasks:
        return CANDIDATES.empty_table()
    with ray_session(), muted_stdout():
        files = ray.data.from_blocks([pa.table({"path": paths}) for paths in tasks.values()])
        files.context.execution_options.preserve_order = True
        rows = files.map_batches(
            rule.read,
            fn_args=[folder.root.fs],
            batch_format="pyarrow",
            batch_size=None,
            compute=ray.data.TaskPoolStrategy(size=min(len(tasks), os.cpu_count() or 1)),
            num_cpus=0,  # So that it also runs beside a job that holds every core.
            label_selector=this_node() if folder.root.is_local else None,
        )
        blocks = rows.iter_batches(batch_size=None, batch_format="pyarrow")
        return spool((block for block in blocks if len(block)), CANDIDATES)


def _json_lines(parts: Mapping[str, pa.Table]) -> dict[str, Iterable[str]]:
    def lines(part: pa.Table) -> Iterator[str]:
        for _, chunk in chunks(part.select(["text", "label", "score", "id"])):
            yield from (json.dumps(row, ensure_ascii=False) for row in chunk.to_pylist())

    return {
        f"{name}.jsonl": lines(part) for name, part in parts.items() if len(part)
    }  # `datasets` refuses an empty one.


def _texar(parts: Mapping[str, pa.Table], emotions: Sequence[str]) -> dict[str, Iterable[str]]:
    counts = Counter(word for text in values(parts["train"], "text") for word in text.split(" "))
    files: dict[str, Iterable[str]] = {"vocab": sorted(counts, key=lambda word: (-counts[word], word))}
    for name, part in parts.items():
        files[f"sentiment.{_TEXAR_SPLITS[name]}.text"] = values(part, "text")
        files[f"sentiment.{_TEXAR_SPLITS[name]}.labels"] = (
            str(emotions.index(own)) for own in values(part, "label")
        )
    return files


def _check_output(root: Location, overwrite: bool) -> None:
    if root.info().is_file:
        raise UserError(f"{root} is a file, not a folder")
    names = {info.base_name for info in root.entries()}
    if EXPORT_RECORD in names and not overwrite:
        raise UserError(f"{root} holds an export; choose another --output, or pass --overwrite")
    if names - {"_state"} and EXPORT_RECORD not in names and not (root / "_state/export").exists():
        raise UserError(f"{root} is not empty; choose another --output")


def _write(
    root: Location, files: Mapping[str, Iterable[str]], record: dict[str, Any], overwrite: bool
) -> None:
    """An earlier export stays whole until the new one is. Without its record, a folder is unfinished."""
    with exclusive(root, "exporting") as guard:
        _check_output(root, overwrite)
        draft = root / "_state/export"
        for name, lines in {
            **files,
            EXPORT_RECORD: [json.dumps(record, indent=2, ensure_ascii=False)],
        }.items():
            with (draft / name).write_whole(draft, guard) as stream:
                for part in in_lists(lines):
                    stream.write("".join(f"{line}\n" for line in part).encode())
        old = json.loads((root / EXPORT_RECORD).read())["files"] if (root / EXPORT_RECORD).exists() else []
        for name in (EXPORT_RECORD, *set(old) & {info.base_name for info in root.entries()}):
            (root / name).delete()
        for name in (*files, EXPORT_RECORD):
            (draft / name).move(root / name)
        draft.delete()
