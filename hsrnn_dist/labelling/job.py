"""`hsrnn label`, from addresses and models to a label folder."""

import json
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any

import pyarrow as pa
from ray.exceptions import RayError

from hsrnn_dist.addresses import lasting, located
from hsrnn_dist.config.schema import ClusterConfig
from hsrnn_dist.console import say
from hsrnn_dist.corpora.formats.finding import find_files
from hsrnn_dist.errors import ClusterError, UserError, last_line
from hsrnn_dist.labelling.folder import OWN_NAMES, LabelFolder, source_key
from hsrnn_dist.labelling.pieces import Work, input_schema
from hsrnn_dist.labelling.pipeline import label_pieces
from hsrnn_dist.labelling.planning import left_behind, new_and_changed
from hsrnn_dist.labelling.progress import with_progress
from hsrnn_dist.labelling.record import Tally
from hsrnn_dist.labelling.report import write_report
from hsrnn_dist.labelling.settings import Settings
from hsrnn_dist.labelling.writer import Writer
from hsrnn_dist.lock import exclusive
from hsrnn_dist.pool import claim_pool
from hsrnn_dist.ray_session import ray_session
from hsrnn_dist.storage import Location
from hsrnn_dist.tasks.folder import load_model
from hsrnn_dist.tasks.predictor import Predictor

_BYTES_A_WORKER = 100_000
"""Below this, one more worker takes longer to start than it saves."""


def run_labelling(
    inputs: Sequence[str],
    models: Sequence[str],
    output: str,
    settings: Settings,
    cluster: ClusterConfig,
    relabel: bool = False,
    max_reject_share: float = 0.1,
) -> dict[str, Any]:
    """Returns the run's record."""
    started = datetime.now(UTC)
    # An input's path is its identity from night to night, so it must outlast the job too.
    inputs = [lasting(located(address)) for address in inputs]
    root = Location.of(lasting(output))
    root.require_bucket()
    found = find_files(inputs, excluded=[root / name for name in OWN_NAMES])
    predictor = Predictor([load_model(name) for name in models])
    schema = _output_schema(settings, predictor)
    manifest = json.loads(json.dumps({"model_id": predictor.model_id, "settings": asdict(settings)}))
    recipe = source_key(json.dumps(manifest, sort_keys=True))
    tally = Tally(passed_over=found.passed_over, unreadable=found.unreadable)

    with exclusive(root, "labelling") as guard, ExitStack() as cleanup:

        def label(works: list[Work], target: LabelFolder) -> None:
            if works:
                cleanup.enter_context(ray_session())
                _label_through_failures(Writer(works, target, schema, tally), predictor, settings, cluster)

        folder = LabelFolder(root, guard)
        folder.manifest()  # Refuses a folder that is not ours before anything in it is touched.
        folder.recover()
        change = _change(folder.manifest(), manifest)
        old_versions = folder.committed() if change else {}
        if old_versions and not relabel:
            raise UserError(
                f"{output} was labelled with {change}; pass --relabel to redo it, or choose another --output"
            )
        target = folder.replacement if old_versions else folder
        if target is folder or _change(target.manifest(), manifest):
            folder.replacement.root.delete()
        target.set_up(manifest, schema)
        works = new_and_changed(found.files, target, recipe, tally)
        label(works, target)
        if old_versions:
            label(left_behind(folder, old_versions, recipe), target)
            if missing := old_versions.keys() - target.committed().keys():
                raise UserError(
                    f"cannot relabel the stored rows of {min(missing)}; the old labels are untouched"
                )
            folder.adopt_replacement()
        folder.tidy(work.version for work in works)
        record = {
            "started": started.isoformat(timespec="seconds"),
            "inputs": inputs,
            "models": list(models),
            **manifest,
        }
        record |= tally.summary(list(predictor.heads), time.time() - started.timestamp())
        name = f"runs/{started:%Y%m%dT%H%M%S.%f}Z.json"
        folder.write_json(name, record)
        write_report(folder, predictor.heads)
    _conclude(record, root, name, max_reject_share)
    return record


def _label_through_failures(
    writer: Writer, predictor: Predictor, settings: Settings, cluster: ClusterConfig
) -> None:
    """Ray would wait for ever to restart an actor whose node is gone, so a failure starts a new pool."""
    failures, pool = 0, None
    while works := writer.works_left():
        most = max(1, sum(work.size for work in works) // _BYTES_A_WORKER)
        pool = claim_pool(cluster, most=most, per_core=True, replacing=pool)
        say(f"Labelling {len(works):,} file(s) on {pool}")
        try:
            writer.write(with_progress(label_pieces(works, predictor, settings, pool), works))
        except RayError as error:
            failures = 1 + failures * (writer.works_left() == works)
            if failures > cluster.max_failures:
                raise ClusterError(f"labelling failed {failures} time(s): {last_line(error)}") from error
            say(f"A worker failed: {last_line(error)}")


def _output_schema(settings: Settings, predictor: Predictor) -> pa.Schema:
    schema = pa.schema([*input_schema(settings), pa.field("model_id", pa.string()), *predictor.schema])
    names = [name.casefold() for name in schema.names]
    for name in settings.keep:
        if names.count(name.casefold()) > 1:
            raise UserError(f"--keep {name}: the output has its own column of that name")
    return schema


def _change(old: dict[str, Any] | None, new: dict[str, Any]) -> str | None:
    if old is None:
        return None
    if old["model_id"] != new["model_id"]:
        return f"another model ({old['model_id']}, not {new['model_id']})"
    changed = (
        f"{name}={value!r}" for name, value in old["settings"].items() if new["settings"][name] != value
    )
    return next((f"other settings ({setting})" for setting in changed), None)


def _conclude(record: dict[str, Any], root: Location, name: str, max_reject_share: float) -> None:
    files, rejected = record["files"], sum(record["rows_rejected"].values())
    say(
        f"{record['rows_labelled']:,} rows labelled and {rejected:,} rejected "
        f"from {files['labelled']:,} file(s) in {record['seconds']:.0f} s; "
        f"{files['unchanged']:,} file(s) unchanged. Record: {root / name}"
    )
    for reason, count in record["rows_rejected"].items():
        say(f"  {count:,} rejected: {reason}")
    for head, count in record["rows_null"].items():
        if count:
            say(f"  {count:,} have no {head} label: not in a script that its model reads")
    if others := files["passed_over"]:
        say(f"  {len(others):,} hidden or unsupported file(s) were passed over, such as {others[0]}")
    if files["unreadable"]:
        others = (
            f"; the record names {len(files['unreadable']) - 1:,} more" if files["unreadable"][1:] else ""
        )
        raise UserError(f"not labelled: {files['unreadable'][0]}{others}")
    if rejected > max_reject_share * record["rows_in"]:
        raise UserError(
            f"{rejected / record['rows_in']:.0%} of the rows were rejected, above --max-reject-share "
            f"{max_reject_share:g}; see {root / 'rejects'}"
        )
