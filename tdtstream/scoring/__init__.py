"""The paper's formulas, the models of events, the threshold, and the making of decisions. docs/method.md explains
them.
"""
