"""A pipeline's topics, and what all its workers must agree on."""
