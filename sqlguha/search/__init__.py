"""The level-wise search. It sees the data only through a counter."""
