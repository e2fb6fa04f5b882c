"""The imputer: an average of many quick models, weighted and calibrated on hidden cells."""
