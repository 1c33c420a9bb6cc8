import pytest

from hsrnn_dist.config.distill import load_student
from hsrnn_dist.config.loading import dump_config, load_config
from hsrnn_dist.config.sweep import load_sweep
from hsrnn_dist.errors import UserError
from tests.support import ROOT

SAMPLE = ROOT / "configs/sample/hsrnn.yaml"


@pytest.mark.parametrize(
    "path", sorted(ROOT.glob("configs/**/*.yaml")), ids=lambda path: str(path.relative_to(ROOT))
)
def test_shipped_configs_load_and_survive_a_round_trip(path, tmp_path):
    if "sweep" in str(path.relative_to(ROOT)):
        config = load_sweep(path).examples[-1]
    else:
        config = load_student(path).training if path.parent.name == "distill" else load_config(path)
    (tmp_path / "copy.yaml").write_text(dump_config(config))
    assert load_config(tmp_path / "copy.yaml") == config


def test_overrides_are_typed():
    config = load_config(
        SAMPLE, ["train.lr=1e-4", "cluster.workers=2", "data.train=[a.csv,{path: b.csv, votes: [x, y]}]"]
    )
    assert (config.train.lr, config.cluster.workers) == (1e-4, 2)
    assert [(source.path, source.votes) for source in config.data.train] == [
        ("a.csv", []),
        ("b.csv", ["x", "y"]),
    ]


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("train.epoch=3", "'train.epoch'; did you mean 'train.epochs'"),
        ("trian.lr=0.1", "'trian.lr'; did you mean 'train.lr'"),
        ("lr=0.1", "did you mean 'train.lr'"),
        ("model.hiden=3", "'model.hiden'; did you mean 'model.hidden'"),
        ("data.train={path: a, vote: [x]}", "did you mean 'data.train.0.votes'"),
        ("train.epochs=0", "train.epochs: .*greater than 0"),
        ("train.lr=nan", "train.lr"),
        ("deepspeed.zero_stage=4", "deepspeed.zero_stage"),
        ("deepspeed.offload=all", "zero_stage of at least 3"),
        ("data.fold=3", "data.folds"),
        ("model.family=lstm", "'hsrnn', 'bert_mtl'"),
        ("train.epochs", "key=value"),
        ("train.epochs=[1", "not valid YAML"),
    ],
)
def test_mistakes_are_named(override, message):
    with pytest.raises(UserError, match=message):
        load_config(SAMPLE, [override])
