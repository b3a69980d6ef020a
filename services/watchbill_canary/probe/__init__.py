"""All that a check is given, and all that it gives back."""
