"""From geometry to bags. Each kind only chooses pixels; `gather` reads them all alike."""
