"""Neither OpenCV nor matplotlib ships Chinese letters, so they are borrowed from the system."""

from functools import cache

from matplotlib.font_manager import FontEntry, fontManager

CHINESE = ("Noto Sans CJK", "Source Han Sans", "PingFang", "Microsoft YaHei", "WenQuanYi", "SimHei")


@cache
def chinese_font() -> FontEntry | None:
    return next((font for font in fontManager.ttflist if font.name.startswith(CHINESE)), None)
