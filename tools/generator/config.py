"""Reads the class that declares a config, and writes its files."""

import ast
import dataclasses
import inspect
from pathlib import Path

from tools.generator import model, parser, templating

_ENVIRONMENT = templating.environment(__file__)
_TYPES = ("bool", "int", "float")


@dataclasses.dataclass(frozen=True)
class Config:
    name: str
    doc: str
    options: dict[model.Parameter, str]  # The doc text of each.

    @property
    def class_name(self) -> str:
        return model.class_name(self.name)


def parse(path: Path, name: str) -> Config:
    """Returns the config `name`, which the file at `path` must declare."""
    reader, module = parser.Parser(path), parser.read(path)
    class_name = model.class_name(name)
    classes = [node for node in module.body if isinstance(node, ast.ClassDef)]
    if [node.name for node in classes] != [class_name]:
        reader.fail(module, f"the file must have one class, `{class_name}`")
    (declaration,) = classes
    doc = ast.get_docstring(declaration)
    if not doc or list(map(ast.unparse, declaration.decorator_list)) != ["config"]:
        reader.fail(declaration, f"`{class_name}` needs @config and a docstring")

    options: dict[model.Parameter, str] = {}
    statements = iter(declaration.body[1:])
    for node in statements:
        match node, next(statements, None):
            case (
                ast.AnnAssign(ast.Name(option), ast.Name(kind), ast.expr() as default),
                ast.Expr(ast.Constant(str(text))),
            ) if kind in _TYPES:
                if option in [p.name for p in options]:
                    reader.fail(node, f"`{option}` is declared twice")
                argument = ast.copy_location(ast.arg(option, ast.Name(kind)), node)
                options[reader.parameter(argument, default)] = inspect.cleandoc(text)
            case _:
                reader.fail(
                    node,
                    "an option is a bool, an int or a float, with a default and a docstring",
                )
    return Config(name, doc, options)


def render(config: Config) -> dict[str, str]:
    """Returns each file's text by its name."""
    return templating.render(_ENVIRONMENT, "config", config.name, {"config": config})
