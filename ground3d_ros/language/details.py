"""What a phrase says about a thing, before it is known which thing."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ground3d_ros.language.chart import Token
from ground3d_ros.language.plan import Axis, Constraint, Rank, Reference, Relation, Target
from ground3d_ros.language.things import CONTAINERS, FIXED_PARTS, STRUCTURE, head

Span = Sequence[Token]

IT = Target(reference=Reference.IT)
ONE = Target(reference=Reference.ONE)
VIEWER = Target(reference=Reference.VIEWER)
# How B stands to A when A stands so to B.
CONVERSE = {
    Relation.LEFT_OF: Relation.RIGHT_OF,
    Relation.RIGHT_OF: Relation.LEFT_OF,
    Relation.IN_FRONT_OF: Relation.BEHIND,
    Relation.BEHIND: Relation.IN_FRONT_OF,
    Relation.ON: Relation.HOLDING,
    Relation.IN: Relation.HOLDING,
    Relation.ABOVE: Relation.UNDER,
    Relation.UNDER: Relation.ABOVE,
    Relation.NEAR: Relation.NEAR,
    Relation.FAR_FROM: Relation.FAR_FROM,
}


@dataclass(frozen=True)
class Ordering:
    rank: Rank
    words: str
    side: Relation | None = None  # "on the left" picks one thing of several, but of "chairs" it is the viewer's left


@dataclass(frozen=True)
class Detail:
    colors: tuple[str, ...] = ()
    attributes: tuple[str, ...] = ()
    constraints: tuple[Constraint, ...] = ()
    orderings: tuple[Ordering, ...] = ()
    owners: tuple[Target, ...] = ()
    unchecked: tuple[str, ...] = ()

    def __add__(self, other: "Detail") -> "Detail":
        return Detail(
            self.colors + other.colors,
            self.attributes + other.attributes,
            self.constraints + other.constraints,
            self.orderings + other.orderings,
            self.owners + other.owners,
            self.unchecked + other.unchecked,
        )

    def only_constraint(self) -> Constraint | None:
        """The one relation that this states, if that is all it states."""
        if len(self.constraints) == 1 and self == Detail(constraints=self.constraints):
            return self.constraints[0]
        if len(self.orderings) == 1 and self == Detail(orderings=self.orderings) and self.orderings[0].side:
            return Constraint(self.orderings[0].side, (VIEWER,))
        return None


NOTHING = Detail()


def added(first: Detail, rest: Detail = NOTHING) -> Detail:
    return first if rest is NOTHING else first + rest


def text(span: Span) -> str:
    return " ".join(token.text for token in span).replace(" 's", "'s").rstrip(" .?")


def unchecked(span: Span) -> Detail:
    return Detail(unchecked=(text(span),))


def related(relation: Relation, *anchors: Target) -> Detail:
    return Detail(constraints=(Constraint(relation, anchors),))


def ranked(rank: Rank, span: Span, side: Relation | None = None) -> Detail:
    return Detail(orderings=(Ordering(rank, text(span), side),))


def resting(support: Target) -> Relation:
    """How things usually rest there: in a box, on a table."""
    return Relation.IN if head(support.noun) in CONTAINERS else Relation.ON


def described(target: Target, detail: Detail) -> Target:
    """The target with the detail added. What does not fit in it is kept as unchecked."""
    if detail is NOTHING:
        return target
    rank, owner, left_over, constraints = target.rank, target.part_of, list(detail.unchecked), []
    for ordering in detail.orderings:
        if ordering.side and (target.plural or target.any_one):
            constraints.append(Constraint(ordering.side, (VIEWER,)))
        elif rank is None:
            rank = ordering.rank
        elif rank.by is Axis.LISTED and not rank.descending:  # "the second ... from the left"
            rank = replace(ordering.rank, place=rank.place)
        elif rank != ordering.rank:
            left_over.append(ordering.words)
    for other in detail.owners:
        if owner is None:
            owner = other
        elif other != owner:
            left_over.append(f"of the {other.noun or 'other'}")
    for constraint in detail.constraints:
        if owner is None and _names_the_whole(target, constraint):
            owner = constraint.anchors[0]
        else:
            constraints.append(_with_noun(constraint, target.noun))
    return replace(
        target,
        colors=tuple(dict.fromkeys(target.colors + detail.colors)),
        attributes=tuple(dict.fromkeys(target.attributes + detail.attributes)),
        constraints=target.constraints + tuple(new for new in constraints if new not in target.constraints),
        rank=rank,
        part_of=owner,
        unchecked=(*target.unchecked, *left_over),
    )


def detail_of(target: Target, words: str) -> Detail:
    """All that the target says beyond its noun."""
    orderings = (Ordering(target.rank, words),) if target.rank else ()
    owners = (target.part_of,) if target.part_of else ()
    return Detail(target.colors, target.attributes, target.constraints, orderings, owners, target.unchecked)


def _with_noun(constraint: Constraint, noun: str) -> Constraint:
    """In "the shelf beside the tall one", the one is a shelf."""
    if not noun or all(anchor.reference is not Reference.ONE for anchor in constraint.anchors):
        return constraint
    anchors = (
        replace(anchor, noun=noun, reference=None) if anchor.reference is Reference.ONE else anchor
        for anchor in constraint.anchors
    )
    return replace(constraint, anchors=tuple(anchors))


def _names_the_whole(target: Target, constraint: Constraint) -> bool:
    return (
        head(target.noun) in FIXED_PARTS
        and constraint.relation is Relation.ON
        and not constraint.negated
        and head(constraint.anchors[0].noun) not in STRUCTURE
    )
