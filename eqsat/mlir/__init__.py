"""StableHLO text: `syntax` parses it, `reader` turns it into IR, and `printer` writes it."""
