"""What is said and measured for each kind of question."""

from collections.abc import Callable

from ground3d_ros.answers.replies import comparisons, presence, sizes
from ground3d_ros.answers.replies.common import Reply, for_any
from ground3d_ros.answers.selecting import Selector
from ground3d_ros.language.plan import Intent, Plan

_REPLIES: dict[Intent, Callable[[Plan, Selector], Reply]] = {
    Intent.FIND: presence.to_find,
    Intent.PICK: presence.to_find,
    Intent.GO_TO: presence.to_find,
    Intent.MEASURE: sizes.to_measure,
    Intent.EXCEEDS: for_any(sizes.to_exceeds),
    Intent.EXISTS: presence.to_exists,
    Intent.COUNT: presence.to_count,
    Intent.LIST: presence.to_list,
    Intent.COLOR: for_any(presence.to_color),
    Intent.IDENTIFY: presence.to_identify,
    Intent.DESCRIBE: presence.to_describe,
    Intent.CHOOSE: comparisons.to_choose,
    Intent.COMPARE: comparisons.to_choose,
    Intent.VERIFY: comparisons.to_verify,
    Intent.DIRECTION: comparisons.to_direction,
    Intent.FITS: sizes.to_fits,
}


def reply(plan: Plan, selector: Selector) -> Reply:
    return _REPLIES[plan.intent](plan, selector)
