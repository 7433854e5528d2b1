"""Every sentence in accaudit's source that a reader can meet, as the catalogue keys it."""

import ast
import re
from pathlib import Path

import accaudit

PACKAGE = Path(accaudit.__file__).parent
# These write or describe files, hold the words that are looked up whole, or serve other programs.
_SILENT_FILES = ("schema.py", "writer.py", "header.py", "reductions.py")
_SILENT_FILES += ("views/words.py", "views/commands.py", "views/sentences.py")
_SILENT_CALLS = ("compile", "split", "fullmatch", "Literal", "_Parser", "add_argument", "join")
_SILENT_CALLS += ("counted",)
_SILENT_NAMES = ("SUMMARY", "VERDICT_STATUSES", "_PACKAGES", "_HELPERS")
_SILENT_FUNCTIONS = ("add_options", "add_model", "add_bits", "add_max_terms", "add_html")
_NOT_SHOWN = {
    "in float", "cannot run", "not run", "another path",
    "output unchanged", "prediction wrong", "litert {}", "litert reference", "{}<operator {}>",
    "import numpy; from {} import serve; serve()", "Earlier | None",
    "module 'accaudit' has no attribute '{}'", "there are no reports in {}: choose from {}",
    "ul.note legend", "ul.note key", "p.note hash", "b.badge {}", "section.kind {}",
}  # fmt: skip
_SPOKEN = ("what", "verb", "part", "how")  # where even one word ends up in a sentence


def templates(package=PACKAGE):
    """Each has {} for a field. A text without fields is cut into its sentences."""
    paths = sorted(package.rglob("*.py"))
    trees = [
        ast.parse(path.read_text("utf-8"))
        for path in paths
        if not any(map(path.match, _SILENT_FILES))
    ]
    texts = [text for tree in trees for text in _in_module(tree)] + list(_single_words(trees))
    cut = ([text] if "{" in text else re.split(r"(?<=\.) (?=[A-Z0-9])", text) for text in texts)
    found = dict.fromkeys(each.rstrip(" ") for pieces in cut for each in pieces)
    return [text for text in found if text.lstrip() not in _NOT_SHOWN]


def _name(node):
    return getattr(node, "id", None) or getattr(node, "attr", None)


def _in_module(tree):
    constants = {
        _name(node.targets[0]): node.value
        for node in tree.body
        if isinstance(node, ast.Assign) and isinstance(getattr(node.value, "value", None), str)
    }
    inlined, found = set(), {}

    def template(node):
        """The text of an expression that is made of literals and the module's constants."""
        match node:
            case ast.Constant(str(text)):
                return re.sub(r"\{\w+(:,)?\}", "{}", text)
            case ast.Name(name) if name in constants:
                inlined.add(node)
                return constants[name].value
            case ast.FormattedValue(ast.Name() as name):
                return template(name) or "{}"
            case ast.FormattedValue():
                return "{}"
            case ast.JoinedStr(values):
                return "".join(map(template, values))
            case ast.BinOp(
                ast.Name() | ast.Constant() as a, ast.Add(), ast.Name() | ast.Constant()
            ):
                parts = template(a), template(node.right)
                return "".join(parts) if all(parts) else None

    def visit(node):
        match node:
            case ast.Expr(ast.Constant()):
                return
            case ast.FunctionDef(name) if name in _SILENT_FUNCTIONS:
                return
            case ast.Assign([target]) if _name(target) in _SILENT_NAMES:
                return
            case ast.Call(called) | ast.Subscript(called) if _name(called) in _SILENT_CALLS:
                for argument in node.args if _name(called) == "join" else ():
                    visit(argument)
                return
        children = ast.iter_child_nodes(node)
        if not isinstance(node, ast.Name | ast.FormattedValue) and (text := template(node)):
            found[node] = text
            children = (n for n in getattr(node, "values", ()) if isinstance(n, ast.FormattedValue))
        for child in children:
            visit(child)

    visit(tree)
    # A constant that is only ever part of longer texts is translated with them.
    loads = (n for n in ast.walk(tree) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load))
    alone = {node.id for node in loads if node not in inlined}
    parts = {constants[node.id] for node in inlined if node.id not in alone}
    for node, text in found.items():
        is_layout = re.search(r"\n|\w:[A-Za-z]\b", text)  # of a file's fields, or a table of names
        is_prose = " " in text and re.search(r"\b[A-Za-z][a-z]+\b", text) and not is_layout
        if is_prose and node not in parts:
            yield text


def _single_words(trees):
    nodes = [node for tree in trees for node in ast.walk(tree)]
    parameters = {
        node.name: names
        for node in nodes
        if isinstance(node, ast.FunctionDef)
        and set(names := [each.arg for each in node.args.args if each.arg != "self"]) & {*_SPOKEN}
    }
    for node in nodes:
        given = []
        if isinstance(node, ast.Assign):
            given = [(_name(node.targets[0]), node.value)]
        elif isinstance(node, ast.Call):
            given = [*zip(parameters.get(_name(node.func), ()), node.args, strict=False)]
            given += [(each.arg, each.value) for each in node.keywords]
        for name, value in given:
            if name in _SPOKEN and isinstance(value, ast.Constant) and value.value:
                yield str(value.value)
