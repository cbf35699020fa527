"""The built-in rule library, one `.rules` file a topic."""
