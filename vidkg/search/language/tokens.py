"""Cuts a search text into the longest phrases that are known, and settles what each one means."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from vidkg.errors import VidkgError
from vidkg.search.language.lexicon import NAMED_ROLES, WORD, Lexicon, folded, is_chinese
from vidkg.search.language.periods import TimePhrase, read_period
from vidkg.search.language.quantities import Bounds, read_quantity
from vidkg.search.language.request import Description, Request
from vidkg.search.language.senses import GLUE, POSTPOSITIONS, Sense

MAX_CHARACTERS = 500
APPEARANCE = Sense("appearance")

_QUOTED = re.compile('["“「]([^"”」]+)["”」]')
_YIELD_TO_NAMES = {"scene", "zone class", "compass", "appearance", "manner", "tag", *NAMED_ROLES}
_NOUNS = ("class", "someone", "garment")
_AFTER_A_RELATION = (*_NOUNS, *NAMED_ROLES, "filler", "colour", "shade", "manner", "appearance")

FIXTURES = ("Furnishing", "StreetFurniture")  # seldom tracked, but seen beside whoever is near them


@dataclass(eq=False)
class Token:
    text: str
    start: int
    end: int
    senses: list[Sense]  # the first is the one taken
    bounds: Bounds | None = None
    period: TimePhrase | None = None
    negated: bool = False
    said: tuple[str, str] | None = field(default=None, repr=False)  # role and meaning, once used

    @property
    def sense(self) -> Sense:
        return self.senses[0]

    @property
    def role(self) -> str:
        return self.sense.role

    def having(self, *roles: str) -> list[Sense]:
        return [sense for sense in self.senses if sense.role in roles]

    def prefer(self, *roles: str) -> None:
        self.senses = self.having(*roles) or self.senses


def tokenise(text: str, lexicon: Lexicon) -> list[Token]:
    if len(text) > MAX_CHARACTERS:
        raise VidkgError(f"the search is longer than {MAX_CHARACTERS} characters; shorten it")
    tokens = list(_scan(text, lexicon))
    for index, token in enumerate(tokens):
        _settle(token, tokens[:index], tokens[index + 1 :])
    return _head_first(tokens)


def _scan(text: str, lexicon: Lexicon) -> Iterator[Token]:
    plain = folded(text)
    words = list(WORD.finditer(plain))
    quoted = [found.span(1) for found in _QUOTED.finditer(plain)]
    done = 0
    for index, word in enumerate(words):
        if word.start() < done:
            continue
        stop = next((end for start, end in quoted if start <= word.start() < end), None)
        ahead = [each for each in words[index:] if stop is None or each.end() <= stop]
        count, senses = lexicon.longest_match([each[0] for each in ahead])
        if stop:  # one name, or else words for the encoder alone
            names = [each for each in senses if each.role in NAMED_ROLES and count == len(ahead)]
            count, senses = len(ahead), names
        token = Token("", word.start(), ahead[max(count, 1) - 1].end(), senses or [APPEARANCE])
        token = token if stop else _measured(plain, done, token)
        token.text, done = text[token.start : token.end], token.end
        yield token


def _measured(plain: str, done: int, known: Token) -> Token:
    """The quantity or time that begins here, if it is longer than the known phrase."""
    sign = re.search("(?:[<>]=?|[≤≥]) ?$", plain[done : known.start])
    start = done + sign.start() if sign else known.start
    reach = known.end + bool(known.having(*NAMED_ROLES))
    if (quantity := read_quantity(plain, start)) and quantity.end >= reach:
        return Token("", start, quantity.end, [Sense(quantity.role)], bounds=quantity.bounds)
    if known.having(*NAMED_ROLES) and any(map(str.isdigit, plain[known.start : known.end])):
        return known  # a name with digits in it need not be a date that exists
    if (found := read_period(plain, known.start)) and found[1] >= reach:
        return Token("", known.start, found[1], [Sense("time")], period=found[0])
    return known


def _settle(token: Token, before: list[Token], after: list[Token]) -> None:
    """Grammar comes first, then concepts, then names; these are the exceptions."""
    neighbours = (*before[-1:], *after[:1])
    others = (*before, *after)
    crossing = any(each.having("cross", "line") or _is(each, "vk:LineCrossing") for each in others)
    if token.having("crossing direction") and (crossing or token.having("compass")):
        token.prefer("crossing direction")
    elif token.having(*NAMED_ROLES) and any(each.having("label") for each in neighbours):
        said = {folded(each.text) for each in neighbours}
        token.prefer(*(role for role in NAMED_ROLES if role in said))
        token.prefer(*NAMED_ROLES)
    elif token.role in _YIELD_TO_NAMES and token.having("zone", "line", "camera", "video"):
        token.prefer(*(("line",) if crossing else ()))
        token.prefer("zone")
        token.prefer("line")
        token.prefer("camera", "video", "scene")
    elif token.role == "relation" and not (after and after[0].role in _AFTER_A_RELATION):
        token.prefer("zone", "line")  # "crossed near", where that is a line's name
    elif token.role == "shade":
        _settle_shade(token, after)
    elif token.role == "cross":
        _settle_crossing(token, before, after)
    elif token.role == "event" and "OnCarriageway" in token.sense.lineage:
        if any("Vehicle" in each.sense.lineage for each in before):  # it is where they belong
            token.prefer("scene")
    elif token.role == "someone" and token.having("class"):
        token.prefer("class")


def _settle_shade(token: Token, after: list[Token]) -> None:
    following = after[0].role if after else ""
    if following in _NOUNS and token.having("colour"):
        token.prefer("colour")
    elif following != "colour":
        token.senses = token.having("scene") if following != "appearance" else []
        token.senses = token.senses or [APPEARANCE]


def _settle_crossing(token: Token, before: list[Token], after: list[Token]) -> None:
    """A line is crossed, a crossing is a zone, and crossing the road is for the encoder."""
    rest = [each for each in after if each.role != "filler"]
    if before and before[-1].text.lower() in ("the", "a") and token.having("zone class"):
        token.prefer("zone class")
    elif rest and rest[0].role in ("scene", "appearance") and not rest[0].having(*NAMED_ROLES):
        token.senses = [Sense("manner")]


def _is(token: Token, name: str) -> bool:
    return any(sense.name == name for sense in token.senses)


def _head_first(tokens: list[Token]) -> list[Token]:
    """Chinese says 靠近公交车的人 and 公交车旁边的人 where English says "person near a bus"."""
    tokens = list(tokens)
    for index, token in enumerate(tokens):
        if token.text in POSTPOSITIONS:
            nouns = [at for at in range(index) if tokens[at].role in ("class", "someone")]
            start = nouns[-2] + 1 if len(nouns) > 1 else 0
            tokens.insert(start, tokens.pop(index))
    joints = ("relation", "with")
    first = next((at for at, token in enumerate(tokens) if token.role in joints), len(tokens))
    if any(token.role in ("class", "someone") for token in tokens[:first]):
        return tokens
    for index in range(first + 2, len(tokens)):
        ends_a_clause = tokens[index].role == "of" and tokens[index - 1].role != "colour"
        if ends_a_clause and any(token.role in _NOUNS for token in tokens[index:]):
            return tokens[index + 1 :] + tokens[: index + 1]
    return tokens


def give_phrases(
    request: Request, tokens: Sequence[Token], described: Sequence[tuple[Description, Token]]
) -> None:
    """`described` pairs each word with the thing that it describes or, for a relation, leads to."""
    in_order = sorted(tokens, key=lambda token: token.start)

    def words_of(*things: Description) -> set[Token]:
        own = (token for thing, token in described if any(thing is each for each in things))
        return {token for token in own if not token.negated}

    def known(words: Iterable[Token]) -> str:
        return _phrase(in_order, {word for word in words if _role(word) != "appearance"})

    for link in request.links:
        words = {word for word in words_of(link.other) if _role(word) != "relation"}
        link.other.phrase, link.other.plain = _phrase(in_order, words), known(words)
        fixture = link.relation == "near" and any(map(link.other.is_a, FIXTURES))
        link.visible = (link.visible or fixture) and not link.negated and bool(link.other.kinds)
    subject = request.subject
    carried = words_of(*(link.other for link in request.links if link.visible))
    subject.phrase = _phrase(in_order, words_of(subject) | carried)
    subject.plain = known(words_of(subject))
    scenes = {token for token in tokens if token.role == "scene" and not token.negated}
    request.whole_phrase = _phrase(in_order, words_of(subject) | scenes)
    request.whole_plain = known(words_of(subject) | scenes)


def joined_text(tokens: Iterable[Token]) -> str:
    """Only letters and digits get through. Chinese is written without spaces."""
    words = [word for token in tokens for word in WORD.findall(token.text.lower())]
    return " ".join("".join(word if is_chinese(word) else f" {word} " for word in words).split())


def _role(token: Token) -> str:
    return token.said[0] if token.said else "filler"


def _phrase(tokens: Sequence[Token], words: set[Token]) -> str:
    kept: list[Token] = []
    glue: list[Token] = []
    for token in tokens:
        if token in words:
            kept += [*(glue if kept else []), token]
        glue = [*glue, token] if token.role in GLUE and not token.said else []
    return joined_text(kept)
