"""What several test modules share: naive miners, random cases, and real databases."""
