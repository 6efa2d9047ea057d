"""How state is encoded, stored and cached."""
