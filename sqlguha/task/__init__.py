"""What the user asks for: typed, validated and independent of any engine."""
