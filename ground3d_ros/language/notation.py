"""A plan on one line, to see how a question was read: `measure width handle of(@it drawer) unit=cm`."""

from ground3d_ros.language.plan import Constraint, Intent, Plan, Rank, Target


def notation(plan: Plan) -> str:
    return _spaced(
        plan.intent.name.lower(),
        ",".join(quantity.value for quantity in plan.quantities),
        "longest" if plan.longest_side else "",
        "passage" if plan.passage else "",
        " ; ".join(map(_target, plan.targets)),
        f"| {_constraint(plan.constraint)}" if plan.constraint else "",
        _rank(plan.rank) if plan.rank else "",
        f"color={plan.color}" if plan.color else "",
        f"{'>' if plan.over else '<'}{plan.limit_m:g}" if plan.intent is Intent.EXCEEDS else "",
        f"unit={plan.unit}" if plan.unit else "",
        "again" if plan.follows_up else "",
    )


def _target(target: Target) -> str:
    name = target.noun + ("{" + ",".join(target.kinds) + "}" if target.kinds else "")
    reference = f"@{target.reference.name.lower()}" if target.reference else ""
    looks = [*(f"+{color}" for color in target.colors), *(f"~{attribute}" for attribute in target.attributes)]
    core = _spaced(reference, *looks, name or ("" if reference else "_"))
    return _spaced(
        "a" if target.any_one else "",
        core + "*" * target.plural,
        f"of({_target(target.part_of)})" if target.part_of else "",
        *map(_constraint, target.constraints),
        _rank(target.rank) if target.rank else "",
        f"={target.object_id}" if target.object_id else "",
        *(f'?"{words}"' for words in target.unchecked),
    )


def _constraint(constraint: Constraint) -> str:
    anchors = ", ".join(map(_target, constraint.anchors))
    return f"{'!' * constraint.negated}{constraint.relation.name.lower()}({anchors})"


def _rank(rank: Rank) -> str:
    place = str(rank.place) if rank.place > 1 else ""
    anchor = f"({_target(rank.anchor)})" if rank.anchor else ""
    return f"#{rank.by.name.lower()}{'-' if rank.descending else '+'}{place}{anchor}"


def _spaced(*words: str) -> str:
    return " ".join(filter(None, words))
