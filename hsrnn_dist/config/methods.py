"""The values of `model.method`."""

from dataclasses import dataclass

NETWORKS = {"hsrnn": "HSRNN", "slstm_att": "S-LSTM+ATT", "han": "HAN"}


@dataclass(frozen=True)
class Baseline:
    """A method on TF-IDF features. It is fitted and scored in a sweep, and leaves no model."""

    title: str
    setting: str
    """What `model.setting` is for it."""
    values: tuple[float, ...]
    """Those that a sweep tries."""
    is_approximation: bool = False
    """Rebuilt from a description, without its authors' code."""


BASELINES = {
    "prior": Baseline("Label prior", "", (1,)),
    "ridge": Baseline("TF-IDF ridge", "α", (0.3, 1, 3)),
    "edl": Baseline("EDL", "ξ", (0.003, 0.01, 0.03, 0.1), True),
    "emodetect": Baseline("EmoDetect", "neighbours' weight", (0.003, 0.01, 0.03), True),
    "rer": Baseline("RER", "C", (3, 10, 30), True),
    "inn_rer": Baseline("INN-RER", "L2", (0.03, 0.1, 0.3, 1), True),
    "bp_mll": Baseline("BP-MLL", "L2", (0.1, 0.3, 1, 3)),
    "ml_knn": Baseline("ML-KNN", "k", (10, 20, 40, 80)),
    "ml_rbf": Baseline("ML-RBF", "α", (0.01, 0.03, 0.1)),
    "ecc": Baseline("ECC", "C", (3, 10, 30, 100)),
    "lift": Baseline("LIFT", "ρ", (0.02, 0.05, 0.1)),
    "mlloc": Baseline("MLLOC", "C", (0.1, 0.3, 1), True),
    "rank_svm": Baseline("Rank-SVM", "C", (3, 10, 30), True),
}
