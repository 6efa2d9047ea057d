"""Which machine code a CPU can run. It imports no numba, so a build can ask before numba starts."""

PORTABLE_CPU = "x86-64-v3"
"""What a wheel is compiled for: most Intel and AMD processors since 2015."""

# The levels of the x86-64 psABI, as LLVM names their features.
_LEVEL_2 = "+cx16", "+popcnt", "+sahf", "+sse3", "+sse4.1", "+sse4.2", "+ssse3"
_LEVEL_3 = "+avx", "+avx2", "+bmi", "+bmi2", "+f16c", "+fma", "+lzcnt", "+movbe", "+xsave"


def runs_portable_code(features: str) -> bool:
    """For a CPU whose features are as LLVM lists them: "+avx,+avx2,-avx512f"."""
    return {*_LEVEL_2, *_LEVEL_3} <= set(features.split(","))
