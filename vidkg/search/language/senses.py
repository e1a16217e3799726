"""What a word may mean, and the words that mean the same in every library."""

from dataclasses import dataclass

from pyoxigraph import NamedNode

from vidkg.graph.ontology import superclasses
from vidkg.graph.terms import VK


@dataclass(frozen=True)
class Sense:
    role: str
    name: str = ""  # as users are shown it
    terms: tuple[NamedNode, ...] = ()  # several zones may have one name
    lineage: tuple[str, ...] = ()  # the vk: classes that it falls under, by local name


def built_in(name: str, role: str) -> Sense:
    return Sense(role, f"vk:{name}", (VK[name],), superclasses(name))


def _listed(role: str, name: str, phrases: str) -> dict[str, Sense]:
    return {phrase.strip(): Sense(role, name) for phrase in phrases.split(",")}


def _heading(name: str, phrases: str) -> dict[str, Sense]:
    return _listed("direction", name, f"{name}, {name}ward, {name}wards, {phrases}")


GLUE = ("filler", "of", "and", "or", "with", "in", "on", "from", "to", "label", "shade")
COMPASS = {"north": "北", "south": "南", "east": "东", "west": "西"}

GRAMMAR = {
    **_listed(
        "filler",
        "",
        "a, an, the, any, all, some, every, each, one, that, which, who, whose, where, when, while,"
        "is, are, was, were, be, been, being, do, does, did, has, have, had, there, it, its, their,"
        "his, her, they, of, at, for, by, during, through, along, across, into, towards, toward,"
        "show, show me, find, find me, search for, look for, list, me, please, seen, visible,"
        "in view, appear, appears, appeared, footage, video, videos, clip, clips, scene, scenes,"
        "shot, shots, going, goes, go, went, heading, headed, driving, drives, drove, travelling,"
        "traveling, coming, lasting, lasted, staying, stayed, stays, coloured, colored, colour,"
        "color, clothes, clothing, then, also, but, another, other, s, 了, 着, 过, 是, 有, 在, 里,"
        "中, 内, 上, 时, 被, 一个, 一辆, 一名, 一位, 一台, 一只, 辆, 个, 所有, 查找, 搜索, 找,"
        "显示, 请, 出现, 行驶, 开, 走, 视频, 画面, 吗, 呢, 正在, 衣服, 颜色, 持续, 期间, 处, 经过",
    ),
    **_listed("of", "", "的"),
    **_listed("and", "", "and, 和, 与, 及, 以及"),
    **_listed("or", "", "or, nor, either, 或, 或者"),
    **_listed("with", "", "with, wearing, wears, wore, dressed in, 穿, 穿着, 戴, 戴着, 带, 带着"),
    **_listed("in", "", "in"),
    **_listed("on", "", "on"),
    **_listed("from", "", "from, 从"),
    **_listed("to", "", "to, 到"),
    **_listed(
        "not",
        "",
        "not, no, non, never, neither, except, excluding, other than, apart from, isn't, aren't,"
        "wasn't, weren't, didn't, doesn't, don't, 不, 不是, 非, 没, 没有, 未, 除了",
    ),
    **_listed("without", "", "without, 无"),
    **_listed(
        "count",
        "",
        "how many, how often, how many times, count, number of, 多少, 多少辆, 多少个, 多少次, 几辆,"
        "几个, 几次, 数量",
    ),
    **_listed("doubtful", "", "doubtful, 存疑"),
    **_listed("label", "", "camera, cam, zone, line, file, 摄像机, 摄像头, 区域, 线"),
    **_listed("cross", "", "cross, crosses, crossed, crossing, 穿过, 越过, 通过"),
    **_heading("left", "to the left, right to left, from the right, 向左, 往左, 朝左"),
    **_heading("right", "to the right, left to right, from the left, 向右, 往右, 朝右"),
    **_heading("up", "away, away from the camera, receding, 向上, 往上, 远离"),
    **_heading("down", "towards the camera, toward the camera, oncoming, 向下, 往下, 迎面"),
    **_listed("direction", "any", "moving, in motion, 移动"),
    **{
        phrase: Sense("compass", point)
        for point, chinese in COMPASS.items()
        for phrase in (
            *(point + ending for ending in ("", "bound", "ward", "wards")),
            *(word + chinese for word in "向往朝"),
        )
    },
    **_listed("relation", "behind", "behind, 后面, 后方"),
    **_listed("relation", "ahead", "in front of, ahead of, 前面, 前方"),
    **_listed("relation", "followed", "followed by"),
    **_listed("relation", "overtaken", "overtaken by, passed by"),
    **_listed("shade", "dark", "dark, 深, 深色"),
    **_listed("shade", "light", "light, pale, bright, 浅, 浅色"),
    # The graph knows them as people. Small pictures cannot tell more, so these only rank.
    **_listed(
        "someone",
        "",
        "man, men, woman, women, lady, guy, boy, girl, child, children, kid, pedestrian, anyone,"
        "男人, 男子, 女人, 女子, 男孩, 女孩, 小孩, 孩子, 儿童, 行人",
    ),
    **_listed("manner", "", "walking, walks, standing, waiting, big, large, small, 步行, 走路, 站"),
    **_listed("vague speed", "", "fast, slow, slowly, quickly, 快速, 缓慢"),
    # Their parts are known words that would mislead.
    **_listed(
        "appearance",
        "",
        "bus stop, fire extinguisher, street light, street lamp, road works, traffic cone, 机器人,"
        "车牌, 车门, 车祸, 车灯, 手推车, 婴儿车, 路灯",
    ),
}

# These Chinese words follow the thing that they relate to, as in 公交车旁边的人.
POSTPOSITIONS = {"旁边", "附近", "后面", "后方", "前面", "前方"}
