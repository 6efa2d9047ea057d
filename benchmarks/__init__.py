"""Speed and memory, each measured against a peer or a baseline in the same run."""
