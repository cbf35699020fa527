"""A program as its caller sees it: its inputs and outputs, and what a user gives or states of them.

Start with `ports.py`, which declares them, and `arguments.py`, which checks a call.
"""
