"""The values of a kernel, and the IR that each operation on them writes."""

# Tile's methods and the modules that implement them refer to each other, so the class comes first.
from tile_opt._language import tile as tile
