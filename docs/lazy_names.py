"""Shows mkdocstrings the names that each package exports through `lazy_loader.attach`.

mkdocstrings reads the source without running it, so it cannot see those names by itself.
"""

import ast
from collections.abc import Iterator
from typing import Any

import griffe


class LazyNames(griffe.Extension):
    """Adds each lazily exported name to its package, as an ordinary import would."""

    def on_package(self, *, pkg: griffe.Module, **_: Any) -> None:
        # Look up every target first, since a name may hide the submodule that defines it.
        for package, name, target in list(_exports(pkg)):
            package.members[name] = griffe.Alias(name, target, parent=package)
            package.exports = [*(package.exports or []), name]


def _exports(package: griffe.Module) -> Iterator[tuple[griffe.Module, str, griffe.Object]]:
    """Yields the package, name and target of each lazy export, here and in all subpackages."""
    for node in ast.walk(ast.parse(package.source)):
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "lazy_loader.attach":
            arguments = {keyword.arg: keyword.value for keyword in node.keywords}
            for module, names in ast.literal_eval(arguments["submod_attrs"]).items():
                yield from ((package, name, package[f"{module}.{name}"]) for name in names)
    for member in package.members.values():
        if not member.is_alias and member.is_module and member.is_init_module:
            yield from _exports(member)
