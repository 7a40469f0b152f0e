"""Marking the labs' code.

hand_ins.py finds the notebooks and their students, running.py runs one against our copy of the
checks, and table.py enters the results in marks.csv.
"""
