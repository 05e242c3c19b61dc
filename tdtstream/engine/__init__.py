"""The engine: each stage in a folder of its own, the pipeline that runs them in one process, and `Tracker`.

No stage imports another. What they share stands beside their folders.
"""
