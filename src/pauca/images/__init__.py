"""From images to rows of patches and back; Gabor fits of atoms; and denoising and inpainting."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
