"""How much memory this process may use."""

from functools import cache

_ASSUMED = 16 << 30  # Where the system does not say.
_ALREADY_HELD = 64 << 20  # Python and the libraries take more, so no limit that let them load is lower.


@cache
def memory_limit() -> int:
    """Bytes: the machine's memory, or the least that a control group above this process allows."""
    import proclimits

    budget = proclimits.get_memory_budget()
    return budget.limit if budget else proclimits.get_machine_memory_bytes() or _ASSUMED


def exceeds_memory(size: int) -> bool:
    """Spares a small run the look-up, and its import."""
    return size > _ALREADY_HELD and size > memory_limit()
