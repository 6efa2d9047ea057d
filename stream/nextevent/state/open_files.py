"""The process's limit on open files, which stores and connections share."""


def allow_open_files(count: int) -> int:
    """Raise the soft limit as far as the hard limit allows. Returns how many of `count` fit."""
    try:
        import resource
    except ImportError:  # Windows, which sets no such limit on handles.
        return count
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    allowed = count if hard == resource.RLIM_INFINITY else min(count, hard)
    if soft != resource.RLIM_INFINITY and soft < allowed:
        resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
    return allowed
