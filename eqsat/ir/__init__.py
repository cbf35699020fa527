"""The typed, immutable SSA form that every other part reads and writes."""
