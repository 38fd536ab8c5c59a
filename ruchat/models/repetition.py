"""Notices a model that has begun to go round in circles."""

_PROBE = 48
_LONGEST_CYCLE = 4000
_FEWEST_CYCLES = 4
_SHORTEST_LOOP = 600  # characters; honest code, such as a small table of zeros, repeats for less
_CANDIDATES = 16


def is_looping(text: str, prompt: str) -> bool:
    """Whether the text ends in one passage over and over, and is not just copying that from the prompt."""
    if len(text) < _SHORTEST_LOOP:
        return False
    probe, found = text[-_PROBE:], len(text) - _PROBE
    earliest = max(found - _LONGEST_CYCLE, 0)
    for _ in range(_CANDIDATES):
        found = text.rfind(probe, earliest, found + _PROBE - 1)
        if found < 0:
            break
        cycle = len(text) - _PROBE - found
        span = max(cycle * _FEWEST_CYCLES, _SHORTEST_LOOP)
        tail = text[-span:]
        if len(tail) == span and tail[cycle:] == tail[:-cycle]:
            return tail not in prompt
    return False
