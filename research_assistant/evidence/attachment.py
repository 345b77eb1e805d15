"""Which of a sentence's words go with which of its figures.

In "Pain eased in 12% on the drug and 20% on placebo", "placebo" goes with 20%, "pain" with both.
"""

from collections.abc import Sequence
from itertools import pairwise

from research_assistant.evidence.words import AND, CLAUSE, CONTRAST, Token

Weights = list[float]
"""For each token of a sentence, from 0 to 1, how surely it goes with one figure."""

_OTHER_PART, _OTHER_CLAUSE, _PROBABLY_SHARED = 0.3, 0.5, 0.85
_LONGEST_NAME = 5


def attach_words(tokens: Sequence[Token], anchors: Sequence[int]) -> list[Weights]:
    """The weights for each anchor. The anchors are the places of figures of one kind, in order."""
    weights = {anchor: [1.0] * len(tokens) for anchor in anchors}
    _divide(tokens, list(anchors), range(len(tokens)), weights)
    ends = [at for at, t in enumerate(tokens) if t.strength == CLAUSE and not t.depth]
    for anchor, own in weights.items():
        start = max((at for at in ends if at < anchor), default=-1)
        end = min((at for at in ends if at > anchor), default=len(tokens))
        for at in (*range(start), *range(end, len(tokens))):
            own[at] = min(own[at], _OTHER_CLAUSE)
    return [weights[anchor] for anchor in anchors]


def _divide(
    tokens: Sequence[Token], anchors: list[int], span: range, weights: dict[int, Weights]
) -> None:
    """Cut the span at the strongest breaks between its anchors, and then each part likewise."""
    if len(anchors) < 2:
        return
    cuts = [_find_cut(tokens, *pair) for pair in pairwise(anchors)]
    strongest = max(rank for rank, _ in cuts)
    # A comma and an "and" part the items of one list.
    chosen = [at for rank, at in cuts if rank[0] == strongest[0] and _is_like(rank, strongest)]
    parts = [range(*ends) for ends in pairwise([span.start, *chosen, span.stop])]
    members = [[anchor for anchor in anchors if anchor in part] for part in parts]
    sides = [_find_sides(tokens, part, own) for part, own in zip(parts, members, strict=True)]
    names = _find_names_in_order(tokens, sides, members, tokens[chosen[0]].strength)
    for index, own in enumerate(members):
        if names:
            changes = _weigh_names(names, index)
        elif strongest[1]:
            changes = _weigh_others(sides, index)
        else:
            changes = _weigh_neighbours(tokens, anchors, own[0])
        for anchor in own:
            for at, weight in changes.items():
                weights[anchor][at] = min(weights[anchor][at], weight)
        _divide(tokens, own, parts[index], weights)


def _is_like(rank: tuple[int, int], strongest: tuple[int, int]) -> bool:
    return rank == strongest or (0 < rank[1] < strongest[1] == AND)


def _find_cut(tokens: Sequence[Token], first: int, second: int) -> tuple[tuple[int, int], int]:
    """The rank and place of the best break between two anchors. With none, cut by the second."""
    between = range(first + 1, second)
    breaks = [
        ((-tokens[at].depth, tokens[at].strength), at) for at in between if tokens[at].strength
    ]
    depth = min(tokens[at].depth for at in range(first, second + 1))
    return max([((-depth, 0), second), *(each for each in breaks if each[0][0] == -depth)])


def _find_sides(tokens: Sequence[Token], part: range, anchors: list[int]) -> tuple[list[int], ...]:
    """A part's words before its first anchor, among its anchors, and after its last."""
    words = [at for at in part if tokens[at].kind != "break" and at not in anchors]
    return (
        [at for at in words if at < anchors[0]],
        [at for at in words if anchors[0] < at < anchors[-1]],
        [at for at in words if at > anchors[-1]],
    )


def _weigh_others(sides: list[tuple[list[int], ...]], index: int) -> dict[int, float]:
    """The weights of the other parts' words.

    The first part's opening and the last one's ending are shared, but for as many of their words
    as this part has in their place.
    """
    others = (at for n, each in enumerate(sides) if n != index for side in each for at in side)
    changes = dict.fromkeys(others, _OTHER_PART)
    before, _, after = sides[index]
    if index:
        opening = sides[0][0]
        changes |= dict.fromkeys(opening[: max(0, len(opening) - len(before))], _PROBABLY_SHARED)
        changes |= dict.fromkeys(sides[0][2][max(1, len(after)) :], _PROBABLY_SHARED)
    if index < len(sides) - 1:
        changes |= dict.fromkeys(sides[-1][2][len(after) :], _PROBABLY_SHARED)
    return changes


def _weigh_neighbours(tokens: Sequence[Token], anchors: list[int], own: int) -> dict[int, float]:
    """With no break between anchors, each has the words beside it, and they share the rest."""
    words = [at for at, token in enumerate(tokens) if token.is_label and at not in anchors]
    beside: dict[int, set[int]] = {anchor: set() for anchor in anchors}
    for first, second in pairwise(anchors):
        between = [at for at in words if first < at < second]
        inside = [at for at in between if tokens[at].depth > tokens[first].depth]
        beside[first].update([at for at in between if at not in inside][: 2 - (len(between) == 2)])
        beside[second].update(inside, between[-3:] if len(between) > 2 else between[1:])
    # What is in brackets may be about all that comes before them.
    outer = [each for each in anchors if each < own and tokens[each].depth < tokens[own].depth]
    changes = {at: _OTHER_PART for each in anchors if each not in outer for at in beside[each]}
    changes |= {at: _PROBABLY_SHARED for at in words if outer and at < outer[-1]}
    return {at: weight for at, weight in changes.items() if at not in beside[own]}


def _find_names_in_order(
    tokens: Sequence[Token],
    sides: list[tuple[list[int], ...]],
    members: list[list[int]],
    strength: int,
) -> list[list[int]] | None:
    """For figures with no words between them, the words that name each, in the same order.

    They are in "lower with A than with B (1 vs 2)", and "1 and 2 in A and B, respectively".
    """
    first, last = members[0][0], members[-1][-1]
    inner = [tokens[at] for at in range(first, last) if tokens[at].kind == "word"]
    if not strength or any(len(token.key) > 2 and not token.concept for token in inner):
        return None
    depth = tokens[first].depth
    for wanted in (CONTRAST, AND) if strength >= CONTRAST else (AND, CONTRAST):
        for at in (*range(first - 1, -1, -1), *range(last + 1, len(tokens))):
            is_joint = tokens[at].strength == wanted and tokens[at].depth <= depth
            if is_joint and (names := _read_list(tokens, at, len(sides))):
                return names
    return None


def _read_list(tokens: Sequence[Token], joint: int, count: int) -> list[list[int]] | None:
    """The `count` items of a list whose last break is at `joint`, if it has that many."""
    names, at = [_read_name(tokens, joint + 1, 1)], joint
    while len(names) < count and at > 0 and tokens[at].strength:
        while at > 0 and tokens[at].strength:
            at -= 1
        name = _read_name(tokens, at, -1)
        is_first = len(names) == count - 1
        names.insert(0, name[: len(names[0])] if is_first else name)
        at = name[-1] - 1 if name else 0
    return names if len(names) == count and all(names) else None


def _read_name(tokens: Sequence[Token], start: int, step: int) -> list[int]:
    name: list[int] = []
    for at in range(start, len(tokens) if step > 0 else -1, step):
        if tokens[at].depth > tokens[start].depth and step < 0:
            continue
        is_past = tokens[at].depth != tokens[start].depth or len(name) == _LONGEST_NAME
        if is_past or not tokens[at].is_label:
            break
        name.append(at)
    return name


def _weigh_names(names: list[list[int]], index: int) -> dict[int, float]:
    return {at: _OTHER_PART for n, name in enumerate(names) if n != index for at in name}
