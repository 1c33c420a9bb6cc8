import pytest

from hsrnn_dist.config.loading import load_config
from hsrnn_dist.config.sweep import load_sweep
from hsrnn_dist.errors import UserError
from tests.support import ROOT

SAMPLE = ROOT / "configs/sample/sweep.yaml"


@pytest.mark.parametrize(
    ("name", "trials"),
    [("blogs_paper", 10), ("news_paper", 10), ("hasoc_paper", 40), ("hasoc_fine_paper", 40)],
)
def test_the_papers_protocols_have_their_size(name, trials):
    assert load_sweep(ROOT / f"configs/sweeps/{name}.yaml").trial_count == trials


def test_a_setting_is_crossed_with_folds_and_seeds():
    space = load_sweep(SAMPLE, ["sweep.seeds=[7,3]", "sweep.grid.model.hidden=[8,16]"])
    configs = space.repeats({"train.lr": 0.5, "model.hidden": 8})
    assert [(own.data.fold, own.seed) for own in configs] == [
        (fold, seed) for fold in range(3) for seed in (3, 7)
    ]
    assert {(own.train.lr, own.model.hidden, own.model.steps) for own in configs} == {(0.5, 8, 2)}
    assert space.trial_count == 24


def test_a_value_on_the_command_line_fixes_a_swept_key():
    space = load_sweep(SAMPLE, ["train.lr=0.2", "data.fold=1"])
    assert space.trial_count == 1
    assert [(own.train.lr, own.data.fold) for own in space.repeats({})] == [(0.2, 1)]


def test_nested_and_dotted_keys_are_the_same():
    nested = "sweep.search={train: {lr: {low: 1e-4, high: 1, log: true}}, model.hidden: {low: 8, high: 64}}"
    space = load_sweep(SAMPLE, ["sweep.grid={}", nested])
    assert {key: space.takes_whole_numbers(key) for key in space.sweep.keys} == {
        "train.lr": False,
        "model.hidden": True,
    }


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("sweep.grid.train.rl=[1,2]", "'train.rl'; did you mean 'train.lr'"),
        ("sweep.seed=[1]", "did you mean 'sweep.seeds'"),
        ("sweep.grid.train.lr=[1,-1]", "train.lr: .*greater than 0"),
        ("sweep.grid.train.lr=[]", "one or more"),
        ("sweep.grid.train.lr=[1,1]", "each once"),
        ("sweep.grid.train.lr=1", "train.lr: .*list"),
        ("sweep.grid=[1]", "must map config keys"),
        ("sweep.grid.seed=[1,2]", "sweep.seeds"),
        ("sweep.compare.train.lr=[1,2]", "swept twice"),
        ("sweep.search.model.hidden=[8,16]", "not both"),
        ("sweep.search.model.hidden={low: 9, high: 8}", "low must be below high"),
        ("sweep.folds=[3]", "fold 3 needs"),
        ("data.folds=100000000", "the limit is 10,000"),
    ],
)
def test_mistakes_are_named(override, message):
    with pytest.raises(UserError, match=message):
        load_sweep(SAMPLE, [override])


def test_train_refuses_a_sweep_and_a_file_may_not_extend_itself(tmp_path):
    with pytest.raises(UserError, match="hsrnn sweep"):
        load_config(SAMPLE)
    (tmp_path / "a.yaml").write_text("extends: a.yaml")
    with pytest.raises(UserError, match="extends itself"):
        load_config(tmp_path / "a.yaml")
