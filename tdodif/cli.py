"""The `tdodif` command. Each subcommand imports what it needs, so that `--help` is instant."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from tdodif.errors import explained
from tdodif.startup import speed_up_imports

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

ModelFile = Annotated[Path, typer.Argument(help="A roundN/model.safetensors.")]
AllowImport = Annotated[
    str | None, typer.Option(help="The module:Class that the model was made from, if your own.")
]


class Form(StrEnum):
    IDS = "ids"
    OVERLAY = "overlay"
    VIDEO = "video"
    CITYSCAPES = "cityscapes"
    ACDC = "acdc"


@app.command()
def init(
    directory: Path,
    example: Annotated[str | None, typer.Option(help="Start from this example's config.")] = None,
) -> None:
    """Write a project in which `snakemake --cores 8 round4/eval.csv` runs."""
    from tdodif.project import write_project

    write_project(directory, example)
    typer.echo(f"Wrote {directory}. In it, run: snakemake --cores 8 round4/eval.csv")


@app.command()
def predict(
    model: ModelFile,
    source: Annotated[Path, typer.Argument(metavar="INPUT", help="An image, folder or video.")],
    out: Annotated[Path, typer.Option(help="The folder to write to.")],
    form: Annotated[
        Form,
        typer.Option(help="Class ids, colours over the image, MP4s of those, or a submission."),
    ] = Form.IDS,
    frame_rate: Annotated[
        float | None, typer.Option(min=0.001, help="Frames per second of video. All by default.")
    ] = None,
    tile: Annotated[
        int | None, typer.Option(min=64, help="Tile frames with more pixels than this squared.")
    ] = None,
    threads: Annotated[int | None, typer.Option(min=1, help="All cores by default.")] = None,
    allow_import: AllowImport = None,
) -> None:
    """Segment footage."""
    from tdodif.deploy.footage import find_clips

    clips = find_clips(source, out, frame_rate)  # refuses bad input before torch is imported

    import torch

    from tdodif.deploy.masks import write_predictions
    from tdodif.models.inference import TILE
    from tdodif.models.model_file import load_model
    from tdodif.parallel import Workers

    cores = threads or torch.get_num_threads()
    workers = Workers(min(cores, sum(clip.length for clip in clips)))
    torch.set_num_threads(1)  # as in the workflow, whose masks these must equal
    segmenter = load_model(model, allow_import=allow_import)
    write_predictions(segmenter, clips, out, form, workers, tile or TILE)


@app.command()
def export(
    model: ModelFile,
    out: Annotated[Path, typer.Option(help="The .onnx file to write.")],
    height: Annotated[int, typer.Option(min=32, help="Of the frames.")] = 1080,
    width: Annotated[int, typer.Option(min=32, help="Of the frames.")] = 1920,
    allow_import: AllowImport = None,
) -> None:
    """Write the model as ONNX, and check it against PyTorch."""
    from tdodif.deploy.onnx_file import export_onnx
    from tdodif.models.model_file import load_model

    segmenter = load_model(model, "cpu", allow_import=allow_import)
    difference = export_onnx(segmenter, out, (height, width))
    rows, columns = segmenter.spec.working_size((height, width))
    typer.echo(
        f"Wrote {out}: image (1, 3, {rows}, {columns}) float32 RGB in 0..255 to logits "
        f"(1, {len(segmenter.spec.classes)}, {height}, {width}), "
        f"within {difference:.1e} of PyTorch's."
    )


@app.command()
def models(
    directory: Annotated[Path, typer.Argument(exists=True, help="A run's folder.")] = Path(),
    free: Annotated[bool, typer.Option("--free", help="Delete the superseded ones.")] = False,
) -> None:
    """List a run's models: those in use, and superseded ones that are kept."""
    from tdodif.contents import Contents
    from tdodif.plan.shelf import Shelf

    shelf = Shelf(directory, Contents(directory))
    for line in shelf.listing():
        typer.echo(line)
    megabytes = sum(file.stat().st_size for file in shelf.superseded()) / 1e6
    if free:
        shelf.free()
        typer.echo(f"Deleted the superseded models, which took {megabytes:.1f} MB.")
    elif shelf.superseded():
        typer.echo(f"Add --free to delete the superseded models, which take {megabytes:.1f} MB.")


def main() -> None:
    speed_up_imports()
    with explained():
        app()
