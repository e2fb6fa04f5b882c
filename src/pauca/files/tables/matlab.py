"""MATLAB files, of which one matrix is the table."""

from dataclasses import dataclass
from pathlib import Path

from pauca.files.matlab import MatFile
from pauca.files.suffixes import MATLAB, has_suffix
from pauca.files.tables.dialect import Dialect
from pauca.files.tables.filling import array_frame, filled_array
from pauca.files.tables.table import Fills, TableFile


@dataclass(kw_only=True)
class MatlabTable(TableFile):
    file: MatFile

    def can_rewrite(self, path: Path) -> bool:
        return has_suffix(path, MATLAB)

    def _rewrite(self, path: Path, fills: Fills) -> None:
        self.file.write(path, filled_array(self.file.array, fills))


def read(content: bytes, suffix: str, dialect: Dialect) -> MatlabTable:
    """Read the only matrix of numbers in a file, or the one that `dialect.sheet` names."""
    file = MatFile(content, dialect.sheet)
    if file.array.ndim != 2:
        raise ValueError(
            f"{file.name} must hold one signal a row, but has shape {file.array.shape}"
        )
    frame = array_frame(file.array)
    return MatlabTable(
        frame=frame, header=False, is_array=True, form=[f"the variable {file.name}"], file=file
    )
