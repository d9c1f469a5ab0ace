"""What a rule's counts say for it, and when two samples of them differ by more than chance."""
