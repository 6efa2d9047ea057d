"""`--model blend`: a softmax over a weighted sum of features, whose weights are learned online.

To follow one list, start at `model` and then `scorer`. `candidates` are given `features`, the first
stage (`softmax`) scores them all, the second (`reranking`) scores its best again, and `explaining`
says why. `context` has the arrays that they share. To add a feature, read `declare`.
"""
