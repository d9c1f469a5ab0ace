"""The searches that procedures are made of: which cedents to grow, and how to judge them."""
