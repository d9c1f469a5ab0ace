"""What follows from what: GUHA's five deduction rules, and the prime rules that they leave."""
