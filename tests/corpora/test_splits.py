from hypothesis import given
from hypothesis import strategies as st

from hsrnn_dist.config.schema import DataConfig
from hsrnn_dist.corpora.corpus import Row, build_table, dicts
from hsrnn_dist.corpora.splits import make_splits


def corpus(texts, split=None, **labels):
    return build_table(
        "c", [Row(str(n), str(text), split, labels or {"hate": "NOT"}) for n, text in enumerate(texts)]
    )


def texts_of(table):
    return {text.lower().strip() for text in table["text"].to_pylist()}


@given(st.lists(st.sampled_from(["a", "A", " a", "b", "B", *"0123"])), st.integers(2, 5), st.integers(0, 9))
def test_folds_cover_every_row_once_and_no_text_straddles(repeats, folds, seed):
    table, tested = corpus([*range(20), *repeats]), []
    for fold in range(folds):
        splits = make_splits([table], [], [], DataConfig(train="c", folds=folds, fold=fold, split_seed=seed))
        parts = splits.train, splits.validation, splits.test
        assert sum(map(len, parts)) == len(table)
        assert sum(len(texts_of(part)) for part in parts) == len(texts_of(table))
        tested += splits.test["id"].to_pylist()
    assert sorted(tested) == sorted(table["id"].to_pylist())


def test_test_texts_are_left_out_of_training_and_counted():
    splits = make_splits([corpus(range(30)), corpus([1, 2, 99], "test")], [], [], DataConfig(train="c"))
    assert len(splits.test) == 3 and len(splits.train) + len(splits.validation) == 28
    assert splits.left_out == {"text is also in the test set": 2}


def test_auxiliary_corpora_neither_leak_nor_change_what_judges_the_main_heads():
    main, joint = corpus(range(100)), corpus(range(50), hate="NOT", emotion="joy")
    alone = make_splits([main], [], [joint], DataConfig(train="c"))
    together = make_splits([main], [joint], [], DataConfig(train="c"))
    assert not texts_of(together.train) & texts_of(together.validation)
    assert list(dicts(together.validation, "labels")) == [{"hate": "NOT"}] * 10 + [{"emotion": "joy"}] * 5
    assert texts_of(together.validation[:10]) == texts_of(alone.validation)
    assert not texts_of(alone.validation) & texts_of(joint)
