"""Why a planner gets no target."""


class NoTargetError(Exception):
    """There is no safe grasp or goal. The message says why, and what to try."""


class NotInViewError(NoTargetError):
    """No recent view shows the thing."""
