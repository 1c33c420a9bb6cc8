"""A YAML file and `key=value` overrides in, a checked `Config` out."""

import io
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, cast, get_args

import yaml
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from pydantic import BaseModel, ValidationError

from hsrnn_dist.addresses import located, not_found
from hsrnn_dist.config.schema import Config
from hsrnn_dist.errors import UserError, first_line, suggest
from hsrnn_dist.storage import Location

_FAMILIES = {
    get_args(section.model_fields["family"].annotation)[0]: section
    for section in get_args(Config.model_fields["model"].annotation)
}


def load_config(path: str | Path, overrides: Sequence[str] = ()) -> Config:
    file = Location.of(located(str(path)))
    if not file.info().is_file:
        raise not_found(path, "config file")
    try:
        tree = OmegaConf.load(io.BytesIO(file.read()))
        if not isinstance(tree, DictConfig):
            raise UserError(f"{path} must hold a mapping of settings")
        for override in overrides:
            key, equals, value = override.partition("=")
            if not equals:
                raise UserError(f"the override '{override}' is not of the form key=value")
            # Replaced, not merged, or an override could never remove a head.
            parsed = OmegaConf.to_container(OmegaConf.from_dotlist([f"value={value}"]))
            OmegaConf.update(tree, key, cast(dict, parsed)["value"], merge=False)
        settings = OmegaConf.to_container(tree, resolve=True)
    except yaml.YAMLError as error:
        raise UserError(f"{path} or an override is not valid YAML: {error}") from error
    except (OmegaConfBaseException, ValueError, OSError) as error:
        raise UserError(f"{path}: {first_line(error)}") from error
    try:
        return Config.model_validate(settings)
    except ValidationError as error:
        raise UserError(_explain(error, settings)) from error


def dump_config(config: Config) -> str:
    return yaml.safe_dump(config.model_dump(mode="json"), sort_keys=False, allow_unicode=True)


def _explain(error: ValidationError, settings: Any) -> str:
    # A misspelt key also leaves the real one missing, so name the misspelling first.
    problem = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
    path = [str(part) for part in problem["loc"] if part not in _FAMILIES and "[" not in str(part)]
    if problem["type"] != "extra_forbidden":
        return f"{'.'.join(path)}: {problem['msg'].removeprefix('Value error, ')}"
    value = problem["input"]
    while isinstance(value, dict) and value:
        name, value = next(iter(value.items()))
        path.append(str(name))
    model = settings.get("model")
    family = _FAMILIES.get(str(model.get("family"))) if isinstance(model, dict) else None
    others = {section for section in _FAMILIES.values() if family not in (None, section)}
    key = ".".join(path)
    known = list(_keys(Config, others))
    same_name = [other for other in known if other.split(".")[-1] == path[-1]]
    hint = f"did you mean '{same_name[0]}'?" if len(same_name) == 1 else suggest(key, known)
    return f"unknown config key '{key}'; {hint}"


def _keys(annotation: Any, skipped: set[type], prefix: str = "") -> Iterator[str]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        if annotation not in skipped:
            for name, field in annotation.model_fields.items():
                yield prefix + name
                yield from _keys(field.annotation, skipped, f"{prefix}{name}.")
    else:
        index = "0." if getattr(annotation, "__origin__", None) is list else ""
        for argument in get_args(annotation):
            yield from _keys(argument, skipped, prefix + index)
