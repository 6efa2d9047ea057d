"""The models that rank what a cart gets next, each with an explanation."""
