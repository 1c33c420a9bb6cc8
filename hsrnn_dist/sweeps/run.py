"""`hsrnn sweep`, from a config to a folder of results."""

import math
import zlib
from pathlib import Path
from typing import Any

from hsrnn_dist.addresses import lasting
from hsrnn_dist.config.loading import dotted, dump_config
from hsrnn_dist.config.sweep import Space, combinations, is_within
from hsrnn_dist.console import say
from hsrnn_dist.corpora.selection import split_corpora
from hsrnn_dist.errors import ClusterError, UserError
from hsrnn_dist.ray_session import muted_stdout, ray_session
from hsrnn_dist.reports.page import REPORT, Chart, html, markdown
from hsrnn_dist.storage import Location
from hsrnn_dist.sweeps.corpora import Corpora
from hsrnn_dist.sweeps.dispatch import dispatch
from hsrnn_dist.sweeps.folder import PLOT, SUMMARY, TABLE, SweepFolder, open_sweep
from hsrnn_dist.sweeps.plot import rate_plot
from hsrnn_dist.sweeps.search import Agenda, search_of
from hsrnn_dist.sweeps.settings import Case, Setting, Trial, best
from hsrnn_dist.sweeps.summary import describe, summary
from hsrnn_dist.sweeps.table import trials_parquet
from hsrnn_dist.tasks.folder import load_model
from hsrnn_dist.training.run import save_final_model


def run_sweep(space: Space, output: str | Path, overwrite: bool = False) -> list[Case]:
    corpora, root = Corpora(), Location.of(lasting(output))
    root.require_bucket()
    identity = _identity(space, corpora)
    with open_sweep(root, overwrite) as folder:
        folder.admit(identity, overwrite)
        cases = [Case(values) for values in combinations(space.sweep.compare)]
        agenda = Agenda([search_of(case, space, lambda own: folder.setting(space, own)) for case in cases])

        known = sum(len(setting.trials) for case in cases for setting in case.settings)
        total = space.trial_count if space.sweep.search else known

        def announce(setting: Setting, trial: Trial) -> None:
            done = sum(own.is_finished for case in cases for other in case.settings for own in other.trials)
            outcome = (
                f"failed: {trial.error}" if trial.error else "finished" if trial.is_finished else "paused"
            )
            where = f"{describe(setting.values)}, fold {trial.config.data.fold}, seed {trial.config.seed}"
            say(f"[{done}/{total}] {where}: {outcome}")

        if agenda.due():
            for config in space.examples:
                corpora.cutter(config)  # A misspelt encoder or word list is found now, and not hours later.
            with ray_session(), muted_stdout():
                dispatch(agenda, space, corpora, folder, announce)
        assert not agenda.due()
        _write_results(cases, space, corpora, folder)
    return cases


def _identity(space: Space, corpora: Corpora) -> dict[str, Any]:
    """What all trials share, and so what must be unchanged for the stored ones to count."""
    settings = space.examples[0].model_dump(mode="json", include={"data", "model", "train"})
    if heads := settings["model"].get("heads"):
        settings["model"]["heads"] = [
            [*pair] for pair in heads.items()
        ]  # Whole, so that a head more or less is a change.
    free = [*space.sweep.keys, "data.fold", "train.accumulation"]
    identity = {key: value for key, value in dotted(settings) if not any(is_within(key, own) for own in free)}
    for config in space.examples:
        for source, digest in zip(config.data.sources, corpora.digests(config), strict=True):
            reading = (
                config.model_dump_json(include={"model": {"heads", "labels"}}) + source.model_dump_json()
            )
            # Another choice of columns or heads reads other labels from the same file.
            identity[f"content of {source.path} #{zlib.crc32(reading.encode()):08x}"] = digest
    return identity


def _write_results(cases: list[Case], space: Space, corpora: Corpora, folder: SweepFolder) -> None:
    settings = [setting for case in cases for setting in case.settings]
    trials = [trial for setting in settings for trial in setting.trials]
    errors = [trial.error for trial in trials if trial.error] + [own.error for own in settings if own.error]
    networks = [setting for setting in settings if setting.trials and not setting.trials[0].config.baseline]
    if (chosen := best(networks) or best(settings)) is None:
        kind = UserError if isinstance(errors[0], UserError) else ClusterError
        raise kind(f"no setting finished on all its folds and seeds: {errors[0]}")
    # Folds have different validation rows, so a higher score in another fold means no better model.
    first_fold = [
        trial for trial in chosen.trials if trial.config.data.fold == chosen.trials[0].config.data.fold
    ]
    winner = max(first_fold, key=lambda trial: (chosen.best_epoch(trial) or {}).get("score", -math.inf))

    metrics, before = folder.of(winner).metrics() or {}, folder.metrics() or {}
    metrics["chosen"] = {"trial": winner.path, "values": chosen.values, "mean_validation_score": chosen.score}
    folder.draft.delete()
    if winner.config.baseline:
        say("No network finished, so there is no model to save")
    elif before.get("history") == metrics["history"] and (folder.root / "model").entries():
        metrics["precisions"] = before["precisions"]  # It is the same model, and a job may be reading it.
    else:
        splits = split_corpora(corpora.tables(winner.config), winner.config.data)
        model = load_model(str(folder.of(winner).root))
        metrics["precisions"], _ = save_final_model(model, splits, metrics["judged_heads"], folder)
    plot = rate_plot(cases)
    blocks = summary(cases, chosen, winner, metrics["judged_heads"])
    blocks += [Chart(plot, "Validation score against learning rate", PLOT)] if plot else []
    files = {
        "config.yaml": dump_config(winner.config),
        TABLE: trials_parquet(cases, chosen),
        SUMMARY: markdown("Sweep", blocks),
        REPORT: html(f"Sweep {folder.root.name}", blocks),
        PLOT: plot,
    }
    for name, content in files.items():
        if content:
            folder.write(name, content)
    folder.finish(metrics)
    if errors:
        say(f"{len(errors)} trial(s) failed, and a rerun tries them again. The first: {errors[0]}")
    else:
        for trial in (trial for trial in trials if not trial.is_finished):
            folder.of(trial).checkpoints.clear()
            (folder.of(trial).draft / "models").delete()
    say(f"Chose {describe(chosen.values)}, with a mean validation score of {chosen.score:.4f}")
    say(f"The results are in {folder.root}; start with {SUMMARY}")
