"""From images to rows of patches, and back."""

from pauca.images.gabor import fit_gabors, gabor_patches
from pauca.images.patching import assemble, patches
from pauca.images.recipe import PatchRecipe
from pauca.images.restoration import denoise, estimate_noise, inpaint
from pauca.images.whitening import whiten

__all__ = [
    "PatchRecipe",
    "assemble",
    "denoise",
    "estimate_noise",
    "fit_gabors",
    "gabor_patches",
    "inpaint",
    "patches",
    "whiten",
]
