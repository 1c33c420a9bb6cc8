"""The `distill` section of a student's config."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from pydantic import Field, field_validator

from hsrnn_dist.config.loading import checked, parse_overrides, read_tree, resolved
from hsrnn_dist.config.schema import Config, GeneratorConfig, Section, Share, Sources


class DistillConfig(Section):
    texts: Annotated[Sources, Field(min_length=1)]
    """Corpora or tables for the teachers to label. Their own labels are ignored."""
    max_loss: Share = 0.005
    """How far the cascade's validation score may fall below its teacher's."""


class StudentConfig(Config):
    distill: DistillConfig

    @field_validator("model")
    @classmethod
    def _gives_labels(cls, model: Section) -> Section:
        if isinstance(model, GeneratorConfig):
            raise ValueError("a generator gives no labels, so it cannot be a student")
        return model

    @property
    def training(self) -> Config:
        return Config.model_validate(self.model_dump(exclude={"distill"}))


def load_student(path: str | Path, overrides: Sequence[str] = ()) -> StudentConfig:
    return checked(StudentConfig, {"distill": {}, **resolved(read_tree(path), parse_overrides(overrides))})
