"""The `tdodif` command. Each subcommand imports what it needs, so that `--help` is instant."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from tdodif.errors import UserError, explained
from tdodif.hub import forbid_hub_kernels
from tdodif.startup import keep_freed_memory, speed_up_imports

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

ModelFile = Annotated[Path, typer.Argument(help="A roundN/model.safetensors.")]
AllowImport = Annotated[
    str | None, typer.Option(help="The model's `model.name`, if that is Python code.")
]


class Form(StrEnum):
    IDS = "ids"
    OVERLAY = "overlay"
    VIDEO = "video"
    CITYSCAPES = "cityscapes"
    ACDC = "acdc"


class Precision(StrEnum):
    FLOAT32 = "float32"
    FLOAT16 = "float16"
    INT8 = "int8"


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
    every_frame: Annotated[
        bool,
        typer.Option("--every-frame", help="Run the network on all of a video's frames on a CPU."),
    ] = False,
    tile: Annotated[
        int | None, typer.Option(min=64, help="Tile frames with more pixels than this squared.")
    ] = None,
    threads: Annotated[int | None, typer.Option(min=1, help="All cores by default.")] = None,
    allow_import: AllowImport = None,
) -> None:
    """Segment footage."""
    from tdodif.deploy.footage import find_clips

    keep_freed_memory()
    clips = find_clips(source, out, frame_rate)  # refuses bad input before torch is imported

    import cv2
    import torch

    from tdodif.deploy.masks import write_predictions
    from tdodif.gpus import refuse_unusable_gpu
    from tdodif.models.inference import TILE
    from tdodif.models.model_file import load_model
    from tdodif.parallel import Workers

    refuse_unusable_gpu()
    cores = threads or torch.get_num_threads()
    workers = Workers(min(cores, sum(clip.length for clip in clips)))
    torch.set_num_threads(1)  # as in the workflow, whose masks these must equal
    cv2.setNumThreads(1)
    segmenter = load_model(model, allow_import=allow_import)
    write_predictions(segmenter, clips, out, form, workers, tile or TILE, every_frame)


@app.command()
def export(
    model: ModelFile,
    out: Annotated[
        Path,
        typer.Option(help="A .pth or .safetensors file, a Hugging Face folder, or an .onnx file."),
    ],
    height: Annotated[int, typer.Option(min=32, max=8192, help="Of the frames.")] = 1080,
    width: Annotated[int, typer.Option(min=32, max=8192, help="Of the frames.")] = 1920,
    ids: Annotated[bool, typer.Option("--ids", help="ONNX: give class ids, not logits.")] = False,
    precision: Annotated[Precision, typer.Option(help="ONNX: of the weights.")] = Precision.FLOAT32,
    frames: Annotated[
        Path | None,
        typer.Option(help="ONNX: footage to calibrate and check on. By default the run's target."),
    ] = None,
    allow_import: AllowImport = None,
) -> None:
    """Write the model for use without tdodif: in the form that it came in, or as ONNX."""
    is_onnx = out.suffix.lower() == ".onnx"
    if not is_onnx and (ids or frames or precision != Precision.FLOAT32):
        raise UserError("--ids, --precision and --frames are for ONNX. Name an .onnx file.")

    from tdodif.models.model_file import load_model

    segmenter, size = load_model(model, "cpu", allow_import=allow_import), (height, width)
    if is_onnx:
        from tdodif.deploy.examples import example_frames
        from tdodif.deploy.onnx_file import export_onnx

        about = export_onnx(segmenter, out, size, example_frames(frames, model), ids, precision)
    else:
        from tdodif.deploy.weights import export_weights

        about = export_weights(segmenter, out, size)
    typer.echo(f"Wrote {out}. {about}")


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
    forbid_hub_kernels()
    with explained():
        app()
