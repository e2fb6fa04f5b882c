"""A top-k sparse autoencoder in PyTorch (Gao and others, 2024), made as quick as we could.

It has their tied start, unit decoder rows and auxiliary loss for dead latents. Only the encoder's
forward product is dense, and that runs in bfloat16.
"""

import time

import numpy as np
import torch
from torch.nn.functional import embedding_bag, normalize

_DEAD_ROWS, _AUXILIARY, _AUXILIARY_WEIGHT = 50_000, 128, 1 / 32
_RISE, _FALL = 0.02, 0.4  # shares of the time in which the learning rate rises and falls


class Autoencoder:
    def __init__(self, X, n_latents, k):
        torch.manual_seed(0)
        sample = torch.from_numpy(X[:: 1 + len(X) // 50_000])
        self.k, self.mean = k, sample.mean(0)
        self.scale = float((sample - self.mean).square().mean().sqrt())
        self.decoder = normalize(torch.randn(n_latents, X.shape[1])).requires_grad_()
        self.encoder = (0.5 * self.decoder.detach()).requires_grad_()
        self.thresholds = torch.zeros(n_latents, requires_grad=True)
        self.bias = torch.zeros(X.shape[1], requires_grad=True)
        self.rows_seen = 0

    def train(self, X, seconds, rate, batch):
        weights = [self.decoder, self.encoder, self.thresholds, self.bias]
        adam = torch.optim.Adam(weights, rate, fused=True)
        random, idle = np.random.default_rng(0), torch.zeros(len(self.decoder))
        start = time.perf_counter()
        while (done := (time.perf_counter() - start) / seconds) < 1:
            adam.param_groups[0]["lr"] = rate * min(1, 0.01 + done / _RISE, (1 - done) / _FALL)
            x = self._standard(X[random.integers(len(X), size=batch)])
            used = self._set_gradients(x, (idle > _DEAD_ROWS).nonzero()[:, 0])
            with torch.no_grad():
                along = torch.linalg.vecdot(self.decoder.grad, self.decoder)
                self.decoder.grad.addcmul_(self.decoder, along[:, None], value=-1)
                adam.step()
                self.decoder /= self.decoder.norm(dim=1, keepdim=True)
            adam.zero_grad()
            idle += batch
            idle[used] = 0
            self.rows_seen += batch
        return self

    @torch.no_grad()
    def encode(self, X):
        """Each row's latents and their values."""
        found = [self._drives(x).topk(self.k, sorted=False) for x in self._standard(X).split(2048)]
        values, latents = map(torch.cat, zip(*found, strict=True))
        return latents, values.float().relu()

    @torch.no_grad()
    def decode(self, latents, values):
        rows = _mix(latents, values, self.decoder) + self.bias
        return (rows * self.scale + self.mean).numpy()

    def _standard(self, X):
        return (torch.from_numpy(X) - self.mean) / self.scale

    @torch.no_grad()
    def _drives(self, x):
        with torch.autocast("cpu", torch.bfloat16):
            return torch.nn.functional.linear(x, self.encoder, self.thresholds)

    def _set_gradients(self, x, dead):
        drives = self._drives(x)
        values, latents = drives.topk(self.k, sorted=False)
        used = latents[values > 0]
        if len(dead):
            more, spare = drives[:, dead].topk(min(_AUXILIARY, len(dead)), sorted=False)
            values, latents = torch.hstack([values, more]), torch.hstack([latents, dead[spare]])
        values = values.float().requires_grad_()
        main, extra = slice(self.k), slice(self.k, None)
        error = x - self.bias - _mix(latents[:, main], values[:, main].relu(), self.decoder)
        loss = error.square().mean()
        if len(dead):
            revived = _mix(latents[:, extra], values[:, extra].relu(), self.decoder)
            loss = loss + _AUXILIARY_WEIGHT * (error.detach() - revived).square().mean()
        loss.backward()
        # This sum has the encoder's gradient, and its backward pass is sparse.
        (_mix(latents, values.grad, self.encoder) * x).sum().backward()
        self.thresholds.grad = torch.bincount(latents.ravel(), values.grad.ravel(), len(drives.T))
        return used


def _mix(latents, values, rows):
    return embedding_bag(latents, rows, per_sample_weights=values.contiguous(), mode="sum")
