"""The paper's formulas, the models of events, and the decision."""
