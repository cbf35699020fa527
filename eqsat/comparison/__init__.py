"""`eqsat compare`: a module and cost models in, each model's program and its measured time out.

Start with `experiment.py`. `results.py` and `page.py` write tables, JSON, CSV and HTML.
"""
