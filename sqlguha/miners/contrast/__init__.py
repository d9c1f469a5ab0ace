"""The search for groups of rows in which a metric is high or low. Start with `miner.py`."""
