"""The folder of a sweep: a run folder for each trial, and the results."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from hsrnn_dist.config.sweep import Space, Values
from hsrnn_dist.errors import UserError
from hsrnn_dist.lock import exclusive
from hsrnn_dist.reports.page import REPORT
from hsrnn_dist.storage import Location
from hsrnn_dist.sweeps.settings import Setting, Trial
from hsrnn_dist.training.identity import UNRECORDED
from hsrnn_dist.training.run_folder import RunFolder, check_output

FORMAT_VERSION = 2
TABLE, SUMMARY, PLOT = "trials.parquet", "summary.md", "learning_rate.svg"
PAUSED = "paused.json"
"""In a trial's draft: the epochs so far, which outlast its checkpoints."""
_CARD, _TRIALS = "sweep.json", "trials"


@contextmanager
def open_sweep(root: Location, overwrite: bool) -> Iterator[SweepFolder]:
    if not (root / _CARD).exists():
        check_output(root, overwrite)
        for name in (_TRIALS, TABLE, SUMMARY, PLOT, "unfinished"):
            if (root / name).info().is_file or (root / name).entries():
                raise UserError(f"{root} already has a {name} that no sweep wrote; choose another --output")
    with exclusive(root, "training") as guard:
        folder = SweepFolder(root, guard)
        folder.move_results_up()
        if "chosen" not in (folder.metrics() or {"chosen": None}):  # `hsrnn train` wrote it.
            check_output(root, overwrite)
        yield folder


class SweepFolder(RunFolder):
    results = ("config.yaml", TABLE, SUMMARY, PLOT, REPORT)

    def admit(self, identity: dict[str, Any], overwrite: bool) -> None:
        """Keep the trials if they are of these settings and data. Others go only with `overwrite`."""
        card = json.loads((self.root / _CARD).read()) if (self.root / _CARD).exists() else {}
        if card.get("format_version", 0) > FORMAT_VERSION:
            raise UserError(f"{self.root} was written by a newer hsrnn-dist; upgrade to go on with it")
        is_used = self.metrics() or (self.root / _TRIALS).entries()
        old = card.get("identity", {}) if is_used else {}
        if old and card["format_version"] == 1:  # Later, a key is absent only if it was swept.
            old = UNRECORDED | old
        if not self._is_same("a sweep", old, identity, overwrite) or (overwrite and card.get("finished")):
            self.guard()
            (self.root / _TRIALS).delete()
            self.cache.delete()
            old = {}
        # Keys that are swept now stay on record, since trials that had them fixed may be used again.
        self._write_card(old | identity, finished=False)

    def setting(self, space: Space, values: Values) -> Setting:
        """With whatever its trials have stored. Values that do not go together leave it without trials."""
        name = hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:8]
        try:
            configs = space.repeats(values)
        except UserError as error:
            return Setting(name, values, [], error=error)
        trials = [Trial(f"{_TRIALS}/{name}/fold-{own.data.fold}-seed-{own.seed}", own) for own in configs]
        for trial in trials:
            self.refresh(trial)
        return Setting(name, values, trials)

    def of(self, trial: Trial) -> RunFolder:
        return RunFolder(self.root / trial.path, self.guard)

    def refresh(self, trial: Trial) -> None:
        folder = self.of(trial)
        folder.move_results_up()
        if metrics := folder.metrics():
            trial.history, trial.is_finished, trial.test = metrics["history"], True, metrics.get("test")
            trial.test_seconds = metrics.get("test_seconds", 0)
        elif (folder.draft / PAUSED).exists():
            trial.history = json.loads((folder.draft / PAUSED).read())

    def finish(self, metrics: dict[str, Any]) -> None:
        if not (self.draft / PLOT).exists():
            (self.root / PLOT).delete()
        super().finish(metrics)
        self._write_card(json.loads((self.root / _CARD).read())["identity"], finished=True)

    def _write_card(self, identity: dict[str, Any], finished: bool) -> None:
        card = {"format_version": FORMAT_VERSION, "finished": finished, "identity": identity}
        self.write(_CARD, json.dumps(card, indent=2, ensure_ascii=False), self.root)
