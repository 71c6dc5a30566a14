"""Prints the results of checks. A check is a name, the value found and the value expected."""
from collections.abc import Iterable

Check = tuple[str, object, object]


def _difference(found: object, expected: object) -> str:
    if not (isinstance(found, list) and isinstance(expected, list)):
        return f"{found!r}, expected {expected!r}"
    if len(found) != len(expected):
        return f"{len(found)} of them, expected {len(expected)}"
    index = next(i for i, value in enumerate(found) if value != expected[i])
    return f"number {index} is {found[index]!r}, expected {expected[index]!r}"


def judge(name: str, checks: Iterable[Check]) -> list[bool]:
    """Prints the verdict on one case, and returns whether each of its checks passed."""
    done = list(checks)
    passed = [found == expected for _, found, expected in done]
    print(f"{'ok  ' if all(passed) else 'FAIL'} {name} ({sum(passed)} of {len(passed)})")
    for what, found, expected in done:
        if found != expected:
            print(f"       {what}: {_difference(found, expected)}")
    return passed
