"""From images to rows of patches, and back."""

from pauca.images.patching import assemble, patches
from pauca.images.recipe import PatchRecipe
from pauca.images.restoration import denoise, estimate_noise, inpaint
from pauca.images.whitening import whiten

__all__ = ["PatchRecipe", "assemble", "denoise", "estimate_noise", "inpaint", "patches", "whiten"]
