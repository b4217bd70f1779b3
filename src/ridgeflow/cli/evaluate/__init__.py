"""`ridgeflow evaluate`."""

import typer

from ridgeflow.cli.evaluate import calibration, flow, matching, retrieval, scores

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Measure accuracy on labelled sets.")
app.command()(matching.verification)
app.command()(matching.identification)
app.command()(scores.scores)
app.command()(calibration.calibration)
app.command()(flow.flow)
app.command()(retrieval.retrieval)
