"""What is done with rules: the summary, show, check, diff, apply and the report."""
