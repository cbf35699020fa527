"""The rule language: its syntax, its static checks, and what a rule does with one match."""
