"""Which reader a file needs, known without importing any of them."""

from pathlib import Path

ARRAY = (".npy",)
TIFF = (".tif", ".tiff")
IMAGE = (".png", ".jpg", ".jpeg", *TIFF, ".bmp", ".gif", ".webp", ".pgm", ".ppm")
SHEET = (".xlsx", ".xlsm", ".xls", ".ods")
TEXT = (".csv", ".tsv", ".tab", ".txt", ".dat", ".data")
TABLE = (*TEXT, ".parquet", *SHEET)


def has_suffix(path: Path, suffixes: tuple[str, ...]) -> bool:
    return path.suffix.lower() in suffixes
