"""Users' images: one reader and one writer, for every format, depth and number of frames."""

from pauca.files.images.reading import find_images, frames_of, open_image, read_frames
from pauca.files.images.writing import require_format, write_image

__all__ = ["find_images", "frames_of", "open_image", "read_frames", "require_format", "write_image"]
