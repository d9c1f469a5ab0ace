"""From the values of columns to categories, and from baskets to items."""
