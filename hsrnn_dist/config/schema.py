"""Every setting of a training run, documented at its field."""

from typing import Annotated, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from hsrnn_dist.config.methods import BASELINES, NETWORKS, Baseline
from hsrnn_dist.errors import suggest

Share = Annotated[float, Field(ge=0, lt=1)]
CONTROL_HEAD = "label"
"""A generator's one head, and the column that it is read from."""


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False)


class Source(Section):
    """A published corpus or a user's table. In YAML, a plain string stands for `path`."""

    path: str
    """A corpus name, or a file, folder or glob."""
    text_column: str = "text"
    labels: dict[str, str] = {}
    """Head → column. Default: the columns that are named after the model's heads."""
    label_map: dict[str, dict[str, str]] = {}
    """Head → {value in the table: label}."""
    votes: list[str] = []
    """Columns of vote counts, one an emotion."""
    intensities: list[str] = []
    """Columns of intensities, one an emotion."""
    encoding: str | None = None
    """Default: detected."""

    @model_validator(mode="after")
    def _one_kind_of_strength(self) -> Self:
        if self.votes and self.intensities:
            raise ValueError("give votes or intensities, not both")
        return self


def _as_sources(value: object) -> object:
    entries = value if isinstance(value, list) else [value]
    return [{"path": entry} if isinstance(entry, str) else entry for entry in entries]


Sources = Annotated[list[Source], BeforeValidator(_as_sources)]


class DataConfig(Section):
    train: Annotated[Sources, Field(min_length=1)]
    """Pooled. An epoch is one pass over their training rows."""
    supplement: Sources = []
    """More training rows, pooled with those of `train`. None is used for validation or testing."""
    auxiliary: Sources = []
    """Each gets one step after every step on `train`, and is cycled."""
    validation_share: Annotated[float, Field(gt=0, lt=1)] = 0.1
    """Held out of each corpus that has no validation split of its own."""
    validation_avoids: Sources = []
    """Texts of these corpora are not drawn for validation."""
    folds: Annotated[int, Field(ge=2)] | None = None
    """Pool the published splits, and cut them into this many folds."""
    fold: NonNegativeInt = 0
    """The fold that is the test set."""
    split_seed: NonNegativeInt = 0
    score_test: bool = True
    """Score the chosen model on the test rows. Turn it off while choosing settings."""

    @property
    def labelled_sources(self) -> list[Source]:
        return [*self.train, *self.supplement, *self.auxiliary]

    @property
    def sources(self) -> list[Source]:
        return [*self.labelled_sources, *self.validation_avoids]

    @model_validator(mode="after")
    def _fold_exists(self) -> Self:
        if self.fold >= (self.folds or 1):
            raise ValueError(f"fold {self.fold} needs data.folds of at least {self.fold + 1}")
        return self


class WordsConfig(Section):
    user_dictionaries: list[str] = []
    """Files in jieba's format: `word [frequency] [tag]` a line."""
    stop_words: str | None = None
    """A file of words to leave out, one a line."""
    min_count: PositiveInt = 3
    max_vocabulary: PositiveInt = 100_000
    max_sentence_words: PositiveInt = 64
    """Longer sentences are cut into runs of this many words."""
    plain_runs: bool = False
    """For corpora published without punctuation or stop words: ignore sentence marks and unknown words."""


class VectorsConfig(Section):
    source: str = "glove"
    """`glove` (trained on the training split), `random`, or a GloVe or word2vec text file."""
    size: PositiveInt = 100
    freeze: bool = False
    window: PositiveInt = 15
    """GloVe counts words this far apart as co-occurring."""
    passes: PositiveInt = 60


class HsrnnConfig(Section):
    family: Literal["hsrnn"]
    method: str = "hsrnn"
    """Or `slstm_att` or `han`, or in a sweep any of the others in methods.py."""
    setting: PositiveFloat | None = None
    """The main setting of one of those others. Default: a sweep tries several."""
    labels: list[str] | None = None
    """Default: the emotions of the training corpus."""
    hidden: PositiveInt = 128
    steps: PositiveInt = 3
    """Recurrent steps of each S-LSTM level."""
    window: PositiveInt = 1
    """Neighbours on each side that the gates see."""
    dropout: Share = 0.3
    bag_of_words: Share = 0
    """The share of the logits that comes from a linear model of TF-IDF, fitted beside the network."""
    loss: Literal["paper", "threshold", "kl"] = "kl"
    threshold: Annotated[float, Field(gt=0, lt=1)] | Literal["learned"] = 0.1
    """Θ: emotions that score above it are relevant."""
    words: WordsConfig = WordsConfig()
    vectors: VectorsConfig = VectorsConfig()

    @model_validator(mode="after")
    def _method_exists(self) -> Self:
        if self.method not in (methods := [*NETWORKS, *BASELINES]):
            raise ValueError(f"unknown method '{self.method}'; {suggest(self.method, methods)}")
        if self.method == "han" and self.hidden % 2:
            raise ValueError("han gives each direction half of hidden, which must be even")
        return self


class ScratchEncoder(Section):
    """A small untrained BERT, with a vocabulary from the training split. It needs no download."""

    layers: PositiveInt = 2
    hidden: Annotated[int, Field(gt=0, multiple_of=16)] = 64
    dropout: Share = 0.1


def _require_distinct(labels: list[str], owner: str) -> None:
    if len({label.casefold() for label in labels}) < max(2, len(labels)):
        raise ValueError(f"{owner} needs two or more distinct labels")


class BertMtlConfig(Section):
    family: Literal["bert_mtl"]
    encoder: str = "google-bert/bert-base-uncased"
    """A Hugging Face name or folder, or `scratch`."""
    scratch: ScratchEncoder = ScratchEncoder()
    heads: dict[str, list[str]] = {
        "hate": ["HOF", "NOT"],
        "hate_type": ["HATE", "OFFN", "PRFN", "NONE"],
        "emotion": ["anger", "disgust", "fear", "joy", "sadness", "surprise", "neutral"],
    }
    """Head → labels. Heads and labels that the data never uses are left out of the model."""
    harmless: dict[str, str] = {"hate": "NOT", "hate_type": "NONE"}
    """The label of each hate head that means no abuse."""
    max_tokens: Annotated[int, Field(ge=8)] = 128
    """Training cuts texts here. Longer texts are scored in windows of this size."""
    dropout: Share = 0.2
    class_weights: bool = True
    calibrate: bool = True
    """Make each head's scores probabilities, on validation rows."""
    clean_posts: bool = True

    @model_validator(mode="after")
    def _heads_are_sound(self) -> Self:
        for head, labels in self.heads.items():
            _require_distinct(labels, f"head '{head}'")
            judges_abuse = head in ("hate", "hate_type", *self.harmless)
            if judges_abuse and self.harmless.get(head) not in labels:
                raise ValueError(f"set model.harmless.{head} to the harmless one of {', '.join(labels)}")
        if "hate_type" in self.heads and len(self.heads.get("hate", ())) > 2:
            raise ValueError("beside hate_type, the hate head must have two labels")
        return self


class GeneratorConfig(Section):
    family: Literal["generator"]
    labels: list[str] = ["Sorrow", "Joy"]
    """Rows with another label are left out."""
    embedding: PositiveInt = 100
    hidden: PositiveInt = 128
    code: PositiveInt = 32
    """The part of the decoder's first state that comes from the label."""
    max_words: PositiveInt = 40
    """With punctuation. Training cuts texts here, and longer sentences are rewritten in runs of this size."""
    min_count: PositiveInt = 2
    max_vocabulary: PositiveInt = 3000
    """It can keep other words, but not add them."""
    noise: Share = 0.15
    """The share of words that are swapped for others in the sentences that it learns to reconstruct."""
    reconstruction_epochs: PositiveInt = 2
    """The epochs after these also train it to change the label."""
    transfer_weight: PositiveFloat = 0.4
    """More changes the label more often, and keeps fewer words."""

    @property
    def heads(self) -> dict[str, list[str]]:
        return {CONTROL_HEAD: self.labels}

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        _require_distinct(self.labels, "a generator")
        if self.code >= self.hidden:
            raise ValueError("code is a part of hidden, and must be smaller")
        return self


class TrainConfig(Section):
    epochs: PositiveInt = 3
    lr: PositiveFloat = 3e-5
    batch_size: PositiveInt = 32
    """Rows in one optimizer step, over all workers."""
    accumulation: PositiveInt = 1
    """Forward passes that a worker spreads its share of a step over. It saves memory and nothing else."""
    weight_decay: NonNegativeFloat = 0.01
    schedule: Literal["linear", "constant"] = "linear"
    warmup: Share = 0.1
    """Share of the steps over which the rate rises from zero."""
    clip: NonNegativeFloat = 1.0
    """Largest gradient norm; 0 turns clipping off."""
    length_groups: PositiveInt = 4
    """A batch is drawn from one of this many bands of text length."""
    judged_heads: list[str] = []
    """The heads whose validation scores choose the best epoch. Default: all that `data.train` labels."""
    patience: PositiveInt = 3
    """Stop after this many epochs without a gain of `min_delta`."""
    min_delta: NonNegativeFloat = 0.0


class ClusterConfig(Section):
    workers: PositiveInt | None = None
    """Default: one a GPU, or one a node where there are no GPUs."""
    device: Literal["auto", "cpu", "gpu"] = "auto"
    cpus_per_worker: PositiveInt | None = None
    """Default: an equal share of the cluster."""
    gpus_per_worker: Annotated[float, Field(ge=0.01, le=1)] = 1.0
    """Below 1, labelling workers or one-worker training runs share a GPU."""
    wait_seconds: NonNegativeFloat = 900
    """How long a cluster gets to grow, or other jobs to make room."""
    max_failures: NonNegativeInt = 3
    """Give up after more worker failures than this, with no progress saved between them."""


class CheckpointConfig(Section):
    """Each epoch ends with a checkpoint. These add more within it."""

    every_seconds: PositiveFloat = 300
    every_steps: PositiveInt | None = None
    keep: PositiveInt = 2


class DeepSpeedConfig(Section):
    zero_stage: Annotated[int, Field(ge=0, le=3)] = 0
    """0 is fastest while the model and its optimizer state fit on one worker."""
    precision: Literal["auto", "fp32", "bf16", "fp16"] = "auto"
    offload: Literal["none", "optimizer", "all"] = "none"
    """What GPU workers keep in CPU memory: the optimizer state, or the parameters too."""

    @model_validator(mode="after")
    def _offload_fits_stage(self) -> Self:
        needed = {"none": 0, "optimizer": 1, "all": 3}[self.offload]
        if self.zero_stage < needed:
            raise ValueError(f"offload={self.offload} needs a zero_stage of at least {needed}")
        return self


class Config(Section):
    seed: NonNegativeInt = 0
    data: DataConfig
    model: Annotated[HsrnnConfig | BertMtlConfig | GeneratorConfig, Field(discriminator="family")]
    train: TrainConfig = TrainConfig()
    checkpoint: CheckpointConfig = CheckpointConfig()
    cluster: ClusterConfig = ClusterConfig()
    deepspeed: DeepSpeedConfig = DeepSpeedConfig()

    @model_validator(mode="after")
    def _suits_a_generator(self) -> Self:
        if isinstance(self.model, GeneratorConfig):
            if min(self.train.epochs, self.train.patience) <= (epochs := self.model.reconstruction_epochs):
                raise ValueError(
                    f"train.epochs and train.patience must be above model.reconstruction_epochs ({epochs}), "
                    "or the generator may only learn to copy"
                )
            # Each word would be a collective, and workers differ in words.
            if self.deepspeed.zero_stage == 3:
                raise ValueError("a generator needs a deepspeed.zero_stage of at most 2")
        return self

    @property
    def baseline(self) -> Baseline | None:
        return BASELINES.get(self.model.method) if isinstance(self.model, HsrnnConfig) else None
