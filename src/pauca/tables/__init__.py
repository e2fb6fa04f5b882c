"""Users' tables, on their way to a model and back.

read        `cells.read_cells` turns an array or frame into `Cells`
describe    `describing.describe` gives each column its type, a class from `types`
encode      `encoding.Encoder` asks those types for the numbers that a model fits
fill        `filling` asks them for valid values, and `frames.fill_gaps` puts those in
"""
