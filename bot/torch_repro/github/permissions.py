"""Who may start a run."""

from collections.abc import Collection

from torch_repro.github.settings import Who

_ROLES = ("triage", "write", "maintain", "admin")


def may(allowed: Collection[Who], is_author: bool, roles: Collection[str]) -> bool:
    """`roles` come from the permission endpoint; an event's `author_association` is unreliable."""
    rank = max((_ROLES.index(role) for role in roles if role in _ROLES), default=-1)
    return any(who in allowed for who in ("anyone", *_ROLES[: rank + 1])) or (
        is_author and "author" in allowed
    )
