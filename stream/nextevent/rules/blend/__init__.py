"""`--model blend`: a weighted sum of rule scores, whose weights are learned online."""
