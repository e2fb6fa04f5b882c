"""Whole commands in new processes, beside the shortest script that does the core of their job."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from skimage import data

from pauca.files.tables import read_table

_READ = "import numpy as np, pandas as pd; X = pd.read_csv('table.csv');"
_SPAMS = f"{_READ} import spams, scipy.sparse; X = np.asfortranarray(X.T);"
_IMAGE = "from skimage import io, restoration as r; x = io.imread('image.png');"
_SAVE = "io.imsave('out.png', (255 * y).clip(0, 255).astype('uint8'))"
_COMMANDS = {
    "learn table.csv -o model.npz": (
        "SPAMS, 500 steps",
        f"{_SPAMS} np.save('D', spams.trainDL(X, K=24, lambda1=0.7, iter=500, verbose=False))",
    ),
    "learn table.csv -o model.npz --report out.html": (),
    "encode model.npz table.csv -o codes.npz": (
        "SPAMS",
        f"{_SPAMS} scipy.sparse.save_npz('A', spams.lasso(X, D=np.load('D.npy'), lambda1=0.7))",
    ),
    "measure table.csv": (
        "SciPy",
        f"{_READ} from scipy.stats import kurtosis; print(kurtosis(X), kurtosis(X, 1))",
    ),
    "impute gaps.csv -o out.csv": (
        "miceforest",
        "import pandas as pd, miceforest; X = pd.read_csv('gaps.csv');"
        "k = miceforest.ImputationKernel(X, mean_match_candidates=0); k.mice(6);"
        "k.complete_data().to_csv('out.csv')",
    ),
    "factors gaps.csv -o out --linear": (),
    "factors gaps.csv -o out": (),
    "denoise image.png -o out.png": (
        "BM3D",
        f"{_IMAGE} import bm3d; y = bm3d.bm3d(x / 255, r.estimate_sigma(x) / 255); {_SAVE}",
    ),
    "inpaint image.png mask.png -o out.png": (
        "biharmonic",
        f"{_IMAGE} y = r.inpaint_biharmonic(x, io.imread('mask.png') > 0); {_SAVE}",
    ),
}


def commands(size):
    yield "Commands on both cores, with imports and files: 3,000 x 12, or an image of 200 x 200."
    random, side = np.random.default_rng(0), int(200 * size**0.5)
    X = random.standard_normal((int(3000 * size), 2)) @ random.standard_normal((2, 12))
    frame = pd.DataFrame(X + random.standard_normal(X.shape)).round(3).add_prefix("x")
    image = np.tile(data.camera(), (2, 2))[:side, :side] + random.normal(0, 10, (side, side))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        frame.to_csv(folder / "table.csv", index=False)
        frame.mask(random.random(X.shape) < 0.1).to_csv(gaps := folder / "gaps.csv", index=False)
        Image.fromarray(np.uint8(image.clip(0, 255))).save(folder / "image.png")
        Image.fromarray(random.random(image.shape) < 0.2).save(folder / "mask.png")

        def python(*arguments):
            line = [sys.executable, *arguments]
            return partial(subprocess.run, line, cwd=folder, capture_output=True, check=True)

        ours, told = partial(read_table, gaps), partial(pd.read_csv, gaps)
        yield "reading a table", ours, "pandas, told its form", told
        yield "reading a table", ours, "pandas, sniffing", partial(told, sep=None, engine="python")
        for line, peer in _COMMANDS.items():
            theirs = (peer[0], python("-c", peer[1])) if peer else ()
            yield f"pauca {line}", python("-m", "pauca", *line.split()), *theirs


GROUPS = (commands,)
