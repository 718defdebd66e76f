"""What `wide.py` times. Each sweep takes a size: 1 is usual, and 10 is ten times that."""
