"""Files and their formats: from bytes to tables or sparse rows, and back."""
