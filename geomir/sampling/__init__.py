"""From geometry to bags. `around` gathers pixels near points, and `within` those in outlines."""
