import tracemalloc


def peak_bytes(call):
    """Return the most memory that a call holds at once.

    It is the least of three runs, since tracing also counts the loading of kernels, and whatever
    the interpreter or another thread allocates meanwhile.
    """
    peaks = []
    for _ in range(3):
        tracemalloc.start()
        try:
            call()
            peaks.append(tracemalloc.get_traced_memory()[1])
        finally:
            tracemalloc.stop()
    return min(peaks)
