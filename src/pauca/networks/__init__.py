"""Networks that learn sparse codes by local rules, as scikit-learn transformers."""

from pauca.networks.anti_hebbian import AntiHebbian, bars
from pauca.networks.error_correcting import ErrorCorrecting

__all__ = ["AntiHebbian", "ErrorCorrecting", "bars"]
