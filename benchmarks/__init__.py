"""pauca beside its peers."""

import sys
from pathlib import Path

# For `references`. It cannot be `tests.references`, as a peer installs a package named `tests`.
sys.path.append(str(Path(__file__).parents[1] / "tests" / "support"))
