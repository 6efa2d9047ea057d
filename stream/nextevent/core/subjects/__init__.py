"""What one subject has: open baskets, a history of closed ones, or a timeline."""
