"""Makes an example small enough for the simulator, by lowering the literals of well-known sizes."""

import ast
import re

_LIMITS = {
    r"b|bs|batch(_size)?": 1,
    r"h|heads|[qh]_(heads|q)|head_query|n_?heads|num_heads": 1,
    r"groups|kv_heads|heads_kv|h_kv": 1,
    r"[mnk](_dim)?|m_max": 256,
    r"s|skv|s_kv|seq(_?len)?(_q|_kv)?|([qk]|kv|cache|max_cache)_seqlen|(n|q|kv)_ctx": 256,
    r"sequence_length|max_length|seq_len_kv|num_tokens|n_tokens|hidden_size|cap": 256,
}
_BY_PATH = {
    # These take whole groups of sixteen tiles. TileLang reads a kernel's own literals from its file.
    "aws/gemm": {"n": 4096},
    "/gemm_mxfp8": {"m": 256, "n": 8192, "k": 512},
    "sm100|tcgen0?5|aws/": {"[mn]": 512, "group_size": 1},
    # Here the heads are the rows of a tile.
    "mla|nsa|decod": {"h|heads|h_q": 64},
}


def _lowered(limits: dict[str, int], name: str, node: ast.expr | None) -> None:
    limit = next((n for names, n in limits.items() if re.fullmatch(names, name.strip("-").lower())), None)
    if limit and isinstance(node, ast.Constant) and type(node.value) is int:
        node.value = min(node.value, limit)


def _assigned(limits: dict[str, int], target: ast.expr, value: ast.expr | None) -> None:
    if isinstance(target, ast.Name):
        _lowered(limits, target.id, value)
    elif isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple):
        for part, item in zip(target.elts, value.elts, strict=False):
            _assigned(limits, part, item)


def shrunk(tree: ast.Module, path: str) -> ast.Module:
    special = [limits for pattern, limits in _BY_PATH.items() if re.search(pattern, path)]
    limits = {names: limit for table in (*special, _LIMITS) for names, limit in table.items()}
    # The `b` of a division is no batch size.
    functions = {f.name: f for f in tree.body if isinstance(f, ast.FunctionDef) and "div" not in f.name}
    for node in ast.walk(tree):
        if isinstance(node, ast.Assign):
            for target in node.targets:
                _assigned(limits, target, node.value)
        elif isinstance(node, ast.arguments):
            for parameter, default in zip(reversed(node.args), reversed(node.defaults), strict=False):
                _lowered(limits, parameter.arg, default)
        elif isinstance(node, ast.Call):
            first = node.args[0] if node.args else None
            option = str(first.value) if isinstance(first, ast.Constant) else ""
            for keyword in node.keywords:
                _lowered(limits, option if keyword.arg == "default" else keyword.arg or "", keyword.value)
            for argument in (
                node.args if re.match(r"torch\.(randn?|empty|zeros|ones)$", ast.unparse(node.func)) else ()
            ):
                if isinstance(argument, ast.Constant):
                    _lowered(limits, "m", argument)
            callee = functions.get(node.func.id) if isinstance(node.func, ast.Name) else None
            for parameter, argument in zip(callee.args.args if callee else (), node.args, strict=False):
                _lowered(limits, parameter.arg, argument)
    return tree
