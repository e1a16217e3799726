"""Lengths of time, in words."""

from collections.abc import Mapping


def length(duration_s: float) -> str:
    """Such as "23 s", "4 min 10 s" or "12 h 5 min"."""
    if duration_s < 9.95:
        return f"{duration_s:.1f} s"
    minutes, seconds = divmod(round(duration_s), 60)
    if minutes >= 60:
        return "{} h {} min".format(*divmod(minutes, 60))
    return f"{minutes} min {seconds} s" if minutes else f"{seconds} s"


def by_reason(seconds: Mapping[str, float]) -> str:
    """Such as "2 min 5 s (the picture is frozen), 4.0 s (the camera moves)", longest first."""
    ordered = sorted(seconds.items(), key=lambda each: -each[1])
    return ", ".join(f"{length(duration_s)} ({reason})" for reason, duration_s in ordered)
