"""The model file, and writing any file so that a failure harms nothing."""
