"""What is done with stored rules: showing, checking, applying, comparing and publishing them."""
