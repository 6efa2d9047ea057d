"""What every model shares: its interface, the set that runs, and the one learner."""
