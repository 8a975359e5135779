"""Reading, resizing and writing images. Sizes are (height, width) everywhere."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageFile, ImageOps

from tdodif.errors import UserError

MAX_PIXELS = 50_000_000  # 8K video has 33 million
JPEG_QUALITY = 95  # finer than the video that such frames come from

Size = tuple[int, int]
Window = tuple[slice, slice]  # of rows and columns


@contextmanager
def open_image(path: str | Path) -> Iterator[ImageFile.ImageFile]:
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


def _whole(size: Size) -> Window:
    return slice(0, size[0]), slice(0, size[1])


def read_image(
    path: str | Path, at_least: Size | None = None, window: Callable[[Size], Window] = _whole
) -> np.ndarray:
    """The upright image: (H, W, 3) uint8 RGB. With `at_least`, a JPEG may come smaller.

    `window` is given the size that it comes in, and names the part that is wanted.
    """
    with open_image(path) as image:
        if at_least:
            short, long = sorted(at_least)  # whichever way up it is stored
            image.draft("RGB", (long, short) if image.width > image.height else (short, long))
        if image.mode == "F":
            raise ValueError("its floating-point values have no known range")
        if image.mode.startswith("RGB") and any(";16" in str(tile.args) for tile in image.tile):
            # Pillow would keep only the high bytes, which 10-bit data leaves almost empty.
            flags = cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH
            if (bgr := cv2.imdecode(np.fromfile(path, np.uint8), flags)) is None:
                raise ValueError("it does not decode")
            return _as_bytes(bgr[..., ::-1])[window(bgr.shape[:2])]
        ImageOps.exif_transpose(image, in_place=True)
        rows, columns = window((image.height, image.width))
        if image.mode.startswith("I"):  # 16-bit grey, which convert() would clip
            return np.repeat(_as_bytes(np.array(image))[rows, columns, None], 3, axis=2)
        box = columns.start, rows.start, columns.stop, rows.stop
        part = image if box == (0, 0, *image.size) else image.crop(box)
        return np.array(part if part.mode == "RGB" else part.convert("RGB"))


def _as_bytes(values: np.ndarray) -> np.ndarray:
    """Cameras store 10, 12 or 14 bits in 16, and only the brightest pixel tells which."""
    bits = max(8, int(values.max()).bit_length())
    widened = bits > 8 and not (np.any(values % 257) and np.any(values % 256))  # from 8 bits
    return (values >> (8 if widened else bits + bits % 2 - 8)).astype(np.uint8, order="C")


def write_image(path: Path, image: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(image).save(path, compress_level=1, quality=JPEG_QUALITY)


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
