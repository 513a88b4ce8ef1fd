"""Groups reports whose scripts showed the same failure. Pure."""

from collections.abc import Collection, Mapping

from torch_repro.inquiry.failure_signatures import signatures
from torch_repro.inquiry.judge.model import Signature

__all__ = ["groups", "signatures"]


def groups(signed: Mapping[str, Collection[Signature]]) -> list[list[str]]:
    """Keys that share a signature, directly or through others. The largest group comes first."""
    holders: dict[Signature, list[str]] = {}
    for key, own in signed.items():
        for signature in own:
            holders.setdefault(signature, []).append(key)
    order = {key: at for at, key in enumerate(signed)}
    found, placed = [], set()
    for key in signed:
        members, todo = [], [key]
        while todo:
            if (member := todo.pop()) not in placed:
                placed.add(member)
                members.append(member)
                todo += [other for one in signed[member] for other in holders.pop(one, ())]
        if len(members) > 1:
            found.append(sorted(members, key=order.__getitem__))
    return sorted(found, key=len, reverse=True)
