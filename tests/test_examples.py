"""The example notebook runs, and is shipped with its outputs."""

import ast
import json
from pathlib import Path

from matplotlib import pyplot

NOTEBOOK = Path(__file__).parents[1] / "examples" / "flow_estimator.ipynb"


def read_code_cells():
    return [cell for cell in json.loads(NOTEBOOK.read_text(encoding="utf-8"))["cells"] if cell["cell_type"] == "code"]


def execute_cell(cell, namespace):
    """Run a cell as a kernel does, and return the value of its last statement if that is an expression."""
    module = ast.parse("".join(cell["source"]))
    expression = module.body.pop().value if isinstance(module.body[-1], ast.Expr) else ast.parse("None").body[0].value
    exec(compile(module, NOTEBOOK, "exec"), namespace)
    return eval(compile(ast.Expression(expression), NOTEBOOK, "eval"), namespace)


def test_notebook_runs_and_finds_the_new_estimator_less_accurate():
    pyplot.switch_backend("agg")
    namespace = {}
    cells = read_code_cells()
    cells[0]["source"] = "".join(cells[0]["source"]).replace('"10"', '"5"')  # the counts of fingers and latents
    values = [execute_cell(cell, namespace) for cell in cells]
    pyplot.close("all")
    namespace["directory"].cleanup()
    assert len(namespace["latents"].samples) == 5
    displayed = [value for value in values if hasattr(value, "_repr_png_")]
    assert [type(value).__name__ for value in displayed] == ["FingerImage", "SearchResult", "Match"]
    assert all(value._repr_png_().startswith(b"\x89PNG") for value in displayed)
    assert 0 < namespace["flow_difference"].low < 30  # an estimator with a wrong angle convention differs by more


def test_notebook_is_stored_with_the_outputs_of_one_complete_run():
    cells = read_code_cells()
    assert [cell["execution_count"] for cell in cells] == list(range(1, len(cells) + 1))
    assert all(cell["outputs"] and all(one["output_type"] != "error" for one in cell["outputs"]) for cell in cells)
