"""Text for people: summaries, explanations, drafted tasks and tables."""
