"""Where the parts are put together: on one machine, or in front of a cluster."""
