"""The bytes of a file that may be compressed."""

import bz2
import gzip
import lzma
import zipfile
import zlib
from pathlib import Path
from typing import IO, Any

from pauca.files.suffixes import has_suffix, uncompressed
from pauca.saving.atomic import replacing

MOST_BYTES = 500_000_000  # as cells, a text table takes about fifteen times its size in memory
_CODECS: dict[str, Any] = {".gz": gzip, ".bz2": bz2, ".xz": lzma}


def read_content(path: Path) -> tuple[bytes, str]:
    """Return what the file holds, and the suffix that names the format of that."""
    if path.stat().st_size > MOST_BYTES:
        raise _too_large()
    with path.open("rb") as file:
        try:
            stream, name = _opened(file, path)
            content = stream.read(MOST_BYTES + 1)
        except (
            OSError,
            EOFError,
            RuntimeError,
            zlib.error,
            lzma.LZMAError,
            zipfile.error,
        ) as error:
            raise ValueError(f"it cannot be unpacked ({error})") from error
    if len(content) > MOST_BYTES:
        raise _too_large()
    return content, name.suffix.lower()


def write_content(path: Path, content: bytes) -> None:
    """Write the bytes, compressed as the name says."""
    with replacing(path) as file:
        if has_suffix(path, (".zip",)):
            with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
                archive.writestr(uncompressed(path).name, content)
        else:
            codec = _CODECS.get(path.suffix.lower())
            file.write(codec.compress(content) if codec else content)


def _opened(file: IO[bytes], path: Path) -> tuple[IO[bytes], Path]:
    if not has_suffix(path, (".zip",)):
        codec = _CODECS.get(path.suffix.lower())
        return codec.open(file) if codec else file, uncompressed(path)
    archive = zipfile.ZipFile(file)
    members = [each for each in archive.infolist() if not each.is_dir()]
    names = [each.filename for each in members if not Path(each.filename).name.startswith(".")]
    if len(names) != 1:
        raise ValueError(f"it holds {len(names)} files, {names[:5]}; unpack the one that you want")
    return archive.open(names[0]), Path(names[0])


def _too_large() -> ValueError:
    return ValueError(f"it is over {MOST_BYTES // 10**6} MB; save it as parquet or .npy")
