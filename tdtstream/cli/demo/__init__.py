"""`tdtstream demo`, and its fictional newswire."""
