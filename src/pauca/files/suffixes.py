"""Which reader a file needs, known from its name without importing any of them."""

from pathlib import Path

ARRAY = (".npy",)
MATLAB = (".mat",)
TIFF = (".tif", ".tiff")
IMAGE = (".png", ".jpg", ".jpeg", *TIFF, ".bmp", ".gif", ".webp", ".pgm", ".ppm")
PARQUET = (".parquet",)
SHEET = (".xlsx", ".xlsm", ".xls", ".ods")
STATISTICS = (".sav", ".zsav", ".por", ".dta", ".sas7bdat", ".xpt")
TEXT = (".csv", ".tsv", ".tab", ".txt", ".dat", ".data")
COMPRESSED = (".gz", ".bz2", ".xz", ".zip")
TABLE = (*TEXT, *COMPRESSED, *PARQUET, *SHEET, *STATISTICS, *MATLAB)


def has_suffix(path: Path, suffixes: tuple[str, ...]) -> bool:
    """Return whether the name ends in one of the suffixes, in any letter case."""
    return path.suffix.lower() in suffixes


def uncompressed(path: Path) -> Path:
    """Return the name without a suffix of compression, as `a.csv` for `a.csv.gz`."""
    return path.with_suffix("") if has_suffix(path, COMPRESSED) else path


def with_ending(path: Path, ending: str) -> Path:
    """Return the name with an ending before its suffixes, as `a-low.csv.gz` for `a.csv.gz`."""
    stem = uncompressed(path).stem
    return path.with_name(f"{stem}-{ending}{path.name.removeprefix(stem)}")


def unknown_format(suffix: str, known: tuple[str, ...]) -> str:
    """Return the message for a file whose format is none of the known ones."""
    return f"its format, {suffix or 'with no suffix'}, is unknown; pauca reads {' '.join(known)}"
