"""From the values of columns to categories, and from baskets to items.

`encoding.encode` is the way in. A way to make categories is a `Categorisation`: `Ranges`,
`Listed` or `Item`. `choosing` says which of them a task's declaration asks for.
"""
