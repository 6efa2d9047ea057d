"""What is known of items apart from the subjects: names, categories, stock and guards."""
