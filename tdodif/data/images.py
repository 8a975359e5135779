"""Reading, resizing and writing images. Sizes are (height, width) everywhere."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageOps

from tdodif.errors import UserError

MAX_PIXELS = 50_000_000  # 8K video has 33 million

Size = tuple[int, int]


@contextmanager
def open_image(path: str | Path) -> Iterator[Image.Image]:
    """Open an image, so that any failure to decode it names the file."""
    try:
        with Image.open(path) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            yield image
    except Image.DecompressionBombError:
        raise UserError(f"{path}: has over {MAX_PIXELS:,} pixels, the limit. Shrink it.") from None
    except (OSError, SyntaxError, ValueError) as error:
        raise UserError(f"{path}: cannot be read ({error}). Replace or remove it.") from None


def image_size(path: str | Path) -> Size:
    """The size of the upright image, from its header alone."""
    with open_image(path) as image:
        # PNG's own getexif decodes every pixel, in case the tags come last.
        orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1)
        # Pillow already reports a TIFF's size upright.
        on_its_side = orientation in (5, 6, 7, 8) and image.format != "TIFF"
        return (image.width, image.height) if on_its_side else (image.height, image.width)


def read_image(path: str | Path) -> np.ndarray:
    """The upright image: (H, W, 3) uint8 RGB."""
    with open_image(path) as image:
        ImageOps.exif_transpose(image, in_place=True)
        if image.mode.startswith("I"):  # 16-bit grey, which convert() would clip
            return np.repeat((np.array(image) >> 8).astype(np.uint8)[..., None], 3, axis=2)
        if image.mode == "F":
            raise ValueError("its floating-point values have no known range")
        return np.array(image if image.mode == "RGB" else image.convert("RGB"))


def write_image(path: Path, image: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(image).save(path, compress_level=1)


def fit_within(size: Size, max_side: int | None) -> Size:
    """`size`, shrunk if need be so that its longer side is at most `max_side`."""
    scale = min(1.0, (max_side or max(size)) / max(size))
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def resize_image(image: np.ndarray, size: Size) -> np.ndarray:
    """Average when shrinking, and interpolate when enlarging."""
    if image.shape[:2] == size:
        return image
    method = cv2.INTER_AREA if size[0] < image.shape[0] else cv2.INTER_LINEAR
    return cv2.resize(image, size[::-1], interpolation=method)


def resize_map(values: np.ndarray, size: Size) -> np.ndarray:
    """Nearest-neighbour resizing, for ids and other values that must not be blended."""
    if values.shape[:2] == size:
        return values
    return cv2.resize(values, size[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
