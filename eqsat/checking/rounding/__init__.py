"""What rounding may do to a value, and where the numerics promise nothing."""
