"""Pictures that the data lack: other hands and pens, whole numbers, forms, cameras, and what is no number.

A `hand` writes `glyphs` on a `pad`, from real `specimens` and from forms. The line is laid on a `sheet` with its
`stationery`, and a `camera` takes it. `line_scenes` and `character_scenes` say what is written, and what is true of it.
"""
