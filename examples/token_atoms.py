"""Learn a dictionary for distilgpt2's residual stream, and show what excites some of its atoms.

    uv run --group activations python -m examples.token_atoms FOLDER

FOLDER gets 3 GB of activations. If the run is stopped, the same command goes on with it.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
from sklearn.exceptions import ConvergenceWarning

import pauca
from examples.residual_stream import CONTEXT, record, tokenizer

WORDS = (" war", " Congress", " December", " not", " million", " Mexico")


def main(folder: Path) -> None:
    record(folder)
    model = pauca.SparseCoding(4096, n_nonzero=32, max_iter=200, random_state=0, verbose=True)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # it is a budget
        model.fit(folder / "train", checkpoint=folder / "checkpoint.npz")
    model.save(folder / "model.npz")

    codes, tokens = pauca.stream(model, folder / "test"), np.load(folder / "test-tokens.npy")
    words = tokenizer()
    for word in WORDS:
        pulls = codes[tokens == words.encode(word)[0]].sum(axis=0)
        atom = abs(pulls).argmax()
        sizes = codes[:, [atom]].toarray()[:, 0] * np.sign(pulls[atom])  # an atom's sign is free
        print(
            f"\nAtom {atom}, the main one of {word!r}, serves {np.mean(sizes != 0):.1%} of tokens"
        )
        strongest = np.argsort(-sizes)[:400]
        _, firsts = np.unique(tokens[strongest], return_index=True)
        for at in strongest[np.sort(firsts)[:5]]:  # each token once
            before = words.decode(tokens[at - min(at % CONTEXT, 7) : at])
            print(f"{sizes[at]:6.1f}  {before + '[' + words.decode(tokens[at]) + ']'!r}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
