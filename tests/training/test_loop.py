import pytest
import torch

from hsrnn_dist.config.loading import load_config
from hsrnn_dist.config.schema import TrainConfig
from hsrnn_dist.training.loop import learning_rate
from tests.support import ROOT, sample_rows, write_csv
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
    def run(workers, variants):
        configs = {
            (family, name): config(family, *keys) for family in FAMILIES for name, keys in variants.items()
        }
        return run_workers(workers, configs, tmp_path_factory.mktemp("run"))

    stalling = ["train.epochs=9", "train.patience=2", "train.min_delta=1"]
    frozen = {("hsrnn", "frozen"): config("hsrnn", "model.vectors.freeze=true", "deepspeed.zero_stage=3")}
    return {
        1: run(1, {"zero0": VARIANTS["zero0"], "stalling": stalling}),
        2: run(2, VARIANTS | REDUCED),
        3: run(3, {"zero3": VARIANTS["zero3"]}) | run_workers(2, frozen, tmp_path_factory.mktemp("run")),
    }


def weights(epochs):
    return epochs[0].best[1]


@pytest.mark.parametrize("family", FAMILIES)
def test_one_worker_matches_plain_torch(runs, config, family):
    plan, model, shard = set_up(config(family))
    start = {name: tensor.clone() for name, tensor in model.state_dict().items()}
    groups = [
        {"params": [p for p in model.parameters() if (p.ndim > 1) == decays], "weight_decay": 0.01 * decays}
        for decays in (True, False)
    ]
    optimizer = torch.optim.AdamW(groups)
    held = {place: row for row, place in enumerate(zip(shard.streams, shard.seats, strict=True))}
    for step, rows in enumerate(plan.schedule.epoch(0, held)):
        for group in optimizer.param_groups:
            group["lr"] = learning_rate(plan.config.train, step, plan.schedule.steps_per_epoch)
        targets = torch.from_numpy(shard.targets[rows])
        logits = model.train()(**plan.task.collate([shard.tokens[row] for row in rows]))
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
    assert together[0].loss == pytest.approx(alone[0].loss, rel=1e-5)
    assert {figures["rows"] for epochs in (alone, together) for figures in epochs[0].validation.values()} == {
        101
    }


def assert_trains_like(exact, epochs, start):
    moves = [
        torch.cat(
            [(weights(run)[name] - start[name].to(weights(run)[name])).float().flatten() for name in start]
        )
        for run in (exact, epochs)
    ]
    assert torch.cosine_similarity(*moves, 0) > 0.7
    assert epochs[0].loss == pytest.approx(exact[0].loss, rel=0.02)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("variant", REDUCED)
def test_reduced_precision_trains_the_same_way(runs, config, family, variant):
    assert runs[2][family, variant][0].precision == variant[-4:]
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
        weights(runs[3]["hsrnn", "frozen"])["embedding.weight"], set_up(config("hsrnn"))[1].embedding.weight
    )


def test_early_stopping_keeps_the_best_epoch(runs):
    epochs = runs[1]["hsrnn", "stalling"]
    assert len(epochs) == 3
    assert [epoch for epoch in epochs if epoch.best][-1].score == max(epoch.score for epoch in epochs)


def test_learning_rate_warms_up_then_falls():
    rates = [learning_rate(TrainConfig(lr=1, warmup=1 / 3), step, 6) for step in range(6)]
    assert rates == [0.5, 1, 1, 0.75, 0.5, 0.25]
