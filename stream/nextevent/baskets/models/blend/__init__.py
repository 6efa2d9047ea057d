"""`--model blend`: a softmax over a weighted sum of features, whose weights are learned online."""
