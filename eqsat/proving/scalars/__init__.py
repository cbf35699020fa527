"""Claims about single elements, as formulas for Z3. Start with `claims.py`."""
