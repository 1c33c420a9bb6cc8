"""A YAML file and `key=value` overrides in, a checked `Config` out."""

import io
import posixpath
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar, cast, get_args

import yaml
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from pydantic import BaseModel, ValidationError

from hsrnn_dist.addresses import located, not_found
from hsrnn_dist.config.schema import Config
from hsrnn_dist.errors import UserError, first_line, suggest
from hsrnn_dist.storage import Location

Schema = TypeVar("Schema", bound=BaseModel)
_FAMILIES = {
    get_args(section.model_fields["family"].annotation)[0]: section
    for section in get_args(Config.model_fields["model"].annotation)
}


def load_config(path: str | Path, overrides: Sequence[str] = ()) -> Config:
    tree = read_tree(path)
    for command in ("sweep", "distill"):
        if command in tree:
            raise UserError(f"{path} has a {command} section; run it with hsrnn {command}")
    return checked(Config, resolved(tree, parse_overrides(overrides)))


def require_network(config: Config) -> None:
    if config.baseline:
        raise UserError(
            f"{config.baseline.title} is only for comparison and leaves no model; use hsrnn sweep"
        )


def read_tree(path: str | Path, extended_by: Sequence[str] = ()) -> dict[str, Any]:
    """A file's settings, on top of those of the file that it `extends`."""
    file = Location.of(located(str(path)))
    if not file.info().is_file:
        raise not_found(path, "config file")
    if str(file) in extended_by:
        raise UserError(f"{path} extends itself")
    with _yaml_errors(str(path)):
        tree = OmegaConf.load(io.BytesIO(file.read()))
        if not isinstance(tree, DictConfig):
            raise UserError(f"{path} must hold a mapping of settings")
        if base := tree.pop("extends", None):
            beside = Location(file.fs, posixpath.normpath(posixpath.join(file.parent.path, str(base))))
            tree = cast(DictConfig, OmegaConf.merge(read_tree(str(beside), [*extended_by, str(file)]), tree))
        return cast(dict, OmegaConf.to_container(tree))


def parse_overrides(overrides: Sequence[str]) -> list[tuple[str, Any]]:
    parsed = []
    for override in overrides:
        key, equals, value = override.partition("=")
        if not equals:
            raise UserError(f"the override '{override}' is not of the form key=value")
        with _yaml_errors(f"the override of {key}"):
            tree = cast(dict, OmegaConf.to_container(OmegaConf.from_dotlist([f"value={value}"])))
        parsed.append((key, tree["value"]))
    return parsed


def resolved(tree: dict[str, Any], overrides: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    with _yaml_errors("the config"):
        settings = OmegaConf.create(tree)
        for key, value in overrides:
            # Replaced, not merged, or an override could never remove a head.
            OmegaConf.update(settings, key, value, merge=False)
        return cast(dict, OmegaConf.to_container(settings, resolve=True))


def checked(schema: type[Schema], settings: dict[str, Any]) -> Schema:
    try:
        return schema.model_validate(settings)
    except ValidationError as error:
        raise UserError(_explain(error, schema, settings)) from error


def dotted(settings: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in settings.items():
        if isinstance(value, dict):
            yield from dotted(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


@contextmanager
def _yaml_errors(source: str) -> Iterator[None]:
    try:
        yield
    except yaml.YAMLError as error:
        raise UserError(f"{source} is not valid YAML: {error}") from error
    except (OmegaConfBaseException, ValueError, TypeError, OSError) as error:
        raise UserError(f"{source}: {first_line(error)}") from error


def dump_config(config: Config) -> str:
    return yaml.safe_dump(config.model_dump(mode="json"), sort_keys=False, allow_unicode=True)


def _explain(error: ValidationError, schema: type[BaseModel], settings: Any) -> str:
    # A misspelt key also leaves the real one missing, so name the misspelling first.
    problem = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
    path = [str(part) for part in problem["loc"] if part not in _FAMILIES and "[" not in str(part)]
    if problem["type"] != "extra_forbidden":
        return ": ".join(filter(None, [".".join(path), problem["msg"].removeprefix("Value error, ")]))
    value = problem["input"]
    while isinstance(value, dict) and value:
        name, value = next(iter(value.items()))
        path.append(str(name))
    model = settings.get("model")
    family = _FAMILIES.get(str(model.get("family"))) if isinstance(model, dict) else None
    others = {section for section in _FAMILIES.values() if family not in (None, section)}
    key = ".".join(path)
    known = list(_keys(schema, others))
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
