"""Compiled code that knows no model, and the means to compile more. Begin with `jit`.

For writing a kernel: `jit`, `references` and `arrays`.
For calling from one: `vectors`, `selection`, `top_counts`, `texts` and `joined_names`.
`vocabulary` gives items the numbers by which kernels know them.
Behind `jit`: `linking`, `cache`, `fingerprint`, `cpu` and `interpreted`.
"""
