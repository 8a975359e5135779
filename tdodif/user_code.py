"""Finding the source of a user's own network without running it, so that an edit is noticed."""

import ast
import sys
from collections.abc import Iterator
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path

from tdodif.contents import Contents
from tdodif.files import digest


def hash_code(place: str, contents: Contents) -> str:
    """Of a module or a .py file and of all that it imports, but for other installed packages."""
    is_file = place.endswith(".py")
    folder, module = (Path(place).parent, Path(place).stem) if is_file else (Path(), place)
    hashes: dict[str, str] = {}
    waiting = [module]
    while waiting:
        name = waiting.pop()
        if name and name not in hashes:
            hashes[name] = ""
            package = name.rpartition(".")[0]
            waiting.append(package)
            if file := _source(name, folder, home=module.partition(".")[0]):
                hashes[name] = contents.of_file(file)
                imports = contents.ask(file, _imports, "imports").split()
                here = name if file.stem == "__init__" else package
                waiting += (_absolute(each, here) for each in imports)
    return digest({name: hashed for name, hashed in hashes.items() if hashed})


def _source(name: str, folder: Path, home: str) -> Path | None:
    top, *inner = name.split(".")
    if top in ("tdodif", "__main__") or top in sys.stdlib_module_names:
        return None
    spec = PathFinder.find_spec(top, [str(folder.resolve())]) or find_spec(top)
    if spec is None:
        return None
    stems = [Path(each, *inner) for each in spec.submodule_search_locations or ()]
    files = [file for stem in stems for file in (stem / "__init__.py", Path(f"{stem}.py"))]
    for file in files or [Path(spec.origin or "")] * (not inner):
        if file.is_file() and (
            top == home or not {"site-packages", "dist-packages"} & {*file.parts}
        ):
            return file
    return None


def _imports(file: Path) -> str:
    """Dotted names that may be modules. Relative ones start with their dots."""

    def names(node: ast.AST) -> Iterator[str]:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            start = "." * node.level + (f"{node.module}." if node.module else "")
            yield from (start + alias.name for alias in node.names)

    try:
        tree = ast.parse(file.read_bytes())
    except SyntaxError, ValueError:  # importing it will say what is wrong
        return ""
    return " ".join(sorted({name for node in ast.walk(tree) for name in names(node)}))


def _absolute(name: str, package: str) -> str:
    level = len(name) - len(name.lstrip("."))
    return f"{package.rsplit('.', level - 1)[0]}.{name[level:]}".lstrip(".") if level else name
