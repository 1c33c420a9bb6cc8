import numpy as np
import pytest
import torch

from hsrnn_dist.config.loading import load_config
from hsrnn_dist.config.schema import TrainConfig
from hsrnn_dist.storage import Location
from hsrnn_dist.training.checkpoints import CheckpointStore
from hsrnn_dist.training.loop import learning_rate
from tests.support import ROOT, STORED, sample_rows, write_csv
from tests.training.workers import run_workers, set_up

FAMILIES = {"hsrnn": "stories", "bert_mtl": "posts"}
EXACT = [
    "train.epochs=1",
    "train.lr=1e-3",
    "train.batch_size=4",
    "train.clip=0.5",
    "deepspeed.precision=fp32",
]
VARIANTS = {f"zero{stage}": [f"deepspeed.zero_stage={stage}"] for stage in range(4)}
# Three passes over two rows: one of them is empty.
VARIANTS |= {f"{name}-accumulated": [*keys, "train.accumulation=3"] for name, keys in VARIANTS.items()}
REDUCED = {
    f"zero{stage}-{precision}": [f"deepspeed.zero_stage={stage}", f"deepspeed.precision={precision}"]
    for stage in range(4)
    for precision in ("bf16", "fp16")
}

# Twenty steps in two epochs, with checkpoints at 6, 10, 12 and 18.
SAVING = ["train.epochs=2", "checkpoint.every_steps=6"]
RESUMED = {name: keys for name, keys in (VARIANTS | REDUCED).items() if "accumulated" not in name}


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    """101 validation rows, and 37 to train on, so that in one step a worker has none."""
    folder = tmp_path_factory.mktemp("data")

    def make(family, *overrides):
        rows = [row for row in sample_rows(FAMILIES[family]) if all(row.values())][:138]
        path = write_csv(
            folder / f"{family}.csv",
            [{**row, "split": "train" if n < 37 else "dev"} for n, row in enumerate(rows)],
        )
        own = [f"data.train={path}", "model.scratch.dropout=0"]
        if family == "hsrnn":
            own = [f"data.train={{path: {path}, intensities: {list(rows[0])[2:]}}}", "model.loss=threshold"]
        return load_config(
            ROOT / f"configs/sample/{family}.yaml", [*own, "model.dropout=0", *EXACT, *overrides]
        )

    return make


@pytest.fixture(scope="module")
def runs(config, tmp_path_factory):
    def both(variants):
        return {
            (family, name): config(family, *keys) for family in FAMILIES for name, keys in variants.items()
        }

    def run(workers, configs):
        return run_workers(workers, configs, tmp_path_factory.mktemp("run"))

    stalling = ["train.epochs=9", "train.patience=2", "train.min_delta=1"]
    two = both(VARIANTS | REDUCED | {"saving": [*SAVING, "deepspeed.zero_stage=3"]})
    two["frozen"] = config("hsrnn", *SAVING, "model.vectors.freeze=true", "deepspeed.zero_stage=3")
    two["resumed", "frozen"] = two["frozen"], ("frozen", 12)
    for name, keys in RESUMED.items():
        two[name] = config("bert_mtl", *SAVING, *keys, "model.dropout=0.3")
        two["resumed", name] = two[name], (name, 12)
    two = run(2, two)
    one = both({"zero0": VARIANTS["zero0"]}) | {"stalling": config("hsrnn", *stalling)}
    one["resumed", "stalling"] = one["stalling"], ("stalling", 20)
    for family in FAMILIES:
        one["resumed", family] = config(family, *SAVING), two[family, "saving"].checkpoints[6]
    stored = CheckpointStore(Location.of(STORED / "checkpoints"), lambda: None).latest()
    as_stored = "model.hidden=4", "model.vectors.size=4", "model.bag_of_words=0"
    one["stored"] = config("hsrnn", *SAVING, *as_stored), stored
    return {1: run(1, one), 2: two, 3: run(3, both({"zero3": VARIANTS["zero3"]}))}


def weights(run):
    return run.epochs[0].best[1]


def history(run):
    return run.epochs[-1].progress.history


@pytest.mark.parametrize("family", FAMILIES)
def test_one_worker_matches_plain_torch(runs, config, family):
    plan, model, shard = set_up(config(family))
    start = {name: tensor.clone() for name, tensor in model.state_dict().items()}
    groups = [
        {"params": [p for p in model.parameters() if (p.ndim > 1) == decays], "weight_decay": 0.01 * decays}
        for decays in (True, False)
    ]
    optimizer = torch.optim.AdamW(groups)
    for step, seats in enumerate(plan.schedule.epoch(0)):
        rows = shard.rows_at(*seats)
        for group in optimizer.param_groups:
            group["lr"] = learning_rate(plan.config.train, step, plan.schedule.steps_per_epoch)
        targets = torch.from_numpy(shard.targets[rows])
        logits = model.train()(**plan.task.collate(shard.tokens(rows)))
        (plan.task.loss(logits, targets) / plan.task.loss_weights(targets).clamp(min=1e-9)).sum().backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 0.5)
        optimizer.step()
        optimizer.zero_grad()
    trained = weights(runs[1][family, "zero0"])
    torch.testing.assert_close(trained, dict(model.state_dict()), atol=2e-5, rtol=0)
    assert max((trained[name] - start[name]).abs().max() for name in start) > 2e-3


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(("workers", "variant"), [*((2, name) for name in VARIANTS), (3, "zero3")])
def test_more_workers_reach_the_same_weights_and_count_every_row(runs, family, workers, variant):
    alone, together = runs[1][family, "zero0"], runs[workers][family, variant]
    torch.testing.assert_close(weights(together), weights(alone), atol=2e-5, rtol=0)
    assert history(together)[0]["loss"] == pytest.approx(history(alone)[0]["loss"], rel=1e-5)
    assert {
        figures["rows"] for run in (alone, together) for figures in history(run)[0]["validation"].values()
    } == {101}


def assert_trains_like(exact, epochs, start):
    moves = [
        torch.cat(
            [(weights(run)[name] - start[name].to(weights(run)[name])).float().flatten() for name in start]
        )
        for run in (exact, epochs)
    ]
    assert torch.cosine_similarity(*moves, 0) > 0.7
    assert history(epochs)[0]["loss"] == pytest.approx(history(exact)[0]["loss"], rel=0.02)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("variant", REDUCED)
def test_reduced_precision_trains_the_same_way(runs, config, family, variant):
    assert history(runs[2][family, variant])[0]["precision"] == variant[-4:]
    assert_trains_like(
        runs[1][family, "zero0"], runs[2][family, variant], set_up(config(family))[1].state_dict()
    )


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("offload", ["none", "optimizer", "all"])
def test_a_gpu_trains_the_same_way(runs, config, tmp_path, offload):
    keys = "deepspeed.zero_stage=3", "deepspeed.precision=auto", f"deepspeed.offload={offload}"
    for family, epochs in run_workers(
        1, {family: config(family, *keys) for family in FAMILIES}, tmp_path, "nccl"
    ).items():
        assert_trains_like(runs[1][family, "zero0"], epochs, set_up(config(family))[1].state_dict())


def test_frozen_vectors_are_saved_unchanged(runs, config):
    torch.testing.assert_close(
        weights(runs[2]["frozen"])["network.embedding.weight"],
        set_up(config("hsrnn"))[1].network.embedding.weight,
    )


def test_early_stopping_keeps_the_best_epoch_and_survives_a_resume(runs):
    run = runs[1]["stalling"]
    scores = [epoch["score"] for epoch in history(run)]
    assert len(scores) == 3
    assert [epoch for epoch in run.epochs if epoch.best][-1].progress.history[-1]["score"] == max(scores)
    assert [epoch["score"] for epoch in history(runs[1]["resumed", "stalling"])] == scores


def assert_same_end(resumed, calm, tolerance):
    ours, theirs = resumed.checkpoints[18], calm.checkpoints[18]
    for part in ("weights", "exp_avg", "exp_avg_sq"):
        assert ours.tensors[part].keys() == theirs.tensors[part].keys()
        for name, tensor in theirs.tensors[part].items():
            np.testing.assert_allclose(
                ours.tensors[part][name], tensor, 0, tolerance, err_msg=f"{part} {name}"
            )
    assert ours.counters["adam_steps"] == theirs.counters["adam_steps"]
    losses = [[epoch["loss"] for epoch in history(run)] for run in (resumed, calm)]
    assert losses[0] == pytest.approx(losses[1], rel=tolerance)


@pytest.mark.parametrize("variant", [*RESUMED, "frozen"])
def test_resuming_in_epoch_two_changes_no_bit_even_with_dropout(runs, variant):
    resumed, calm = runs[2]["resumed", variant], runs[2][variant]
    assert (list(calm.checkpoints), list(resumed.checkpoints)) == ([6, 10, 12, 18], [18])
    assert_same_end(resumed, calm, 0)
    if "fp16" in variant:
        assert resumed.checkpoints[18].counters == calm.checkpoints[18].counters


@pytest.mark.parametrize("family", FAMILIES)
def test_a_checkpoint_from_two_workers_at_zero_3_resumes_on_one_at_zero_0(runs, family):
    assert_same_end(runs[1]["resumed", family], runs[2][family, "saving"], 3e-5)


def test_a_checkpoint_of_format_1_resumes(runs):
    run = runs[1]["stored"]
    assert [len(epoch.progress.history) for epoch in run.epochs] == [2]
    assert {step: saved.counters["adam_steps"] for step, saved in run.checkpoints.items()} == {18: 18}


def test_learning_rate_warms_up_then_falls():
    rates = [learning_rate(TrainConfig(lr=1, warmup=1 / 3), step, 6) for step in range(6)]
    assert rates == [0.5, 1, 1, 0.75, 0.5, 0.25]
