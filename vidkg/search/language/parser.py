"""From tokens to a request. Every token ends up with a reading."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime, tzinfo
from itertools import takewhile

from pyoxigraph import NamedNode

from vidkg.graph.terms import VK
from vidkg.search.language.lexicon import Lexicon
from vidkg.search.language.request import (
    Choice,
    Description,
    EventPhrase,
    Reading,
    RelationPhrase,
    Request,
)
from vidkg.search.language.senses import GLUE, Sense, built_in
from vidkg.search.language.tokens import Token, give_phrases, joined_text, tokenise

MAX_LINKS = 3  # each one multiplies the work of the query

_NOUNS = ("class", "someone")
_PLACES = ("zone", "zone class", "line")
_SETTINGS = ("scene", "tag", "camera", "video")
_ADJECTIVES = ("colour", "appearance", "shade", "manner", "doubtful", "and", "or")
_LOOKS = (*_NOUNS, "colour", "garment", "appearance", "shade", "manner")
_VISIBLE = ("carries", "rides")


def parse(text: str, lexicon: Lexicon, now: datetime, zone: tzinfo) -> Request:
    """`now` and `zone` serve only to show how times were read."""
    return _Parser(tokenise(text, lexicon), now, zone).request()


class _Parser:
    def __init__(self, tokens: list[Token], now: datetime, zone: tzinfo) -> None:
        self._tokens, self._now, self._zone = tokens, now, zone
        self._request = Request()
        self._thing = self._request.subject
        self._described: list[tuple[Description, Token]] = []
        self._open: Choice | None = None  # what "or" would add to
        self._lasting: EventPhrase | RelationPhrase | Request = self._request
        self._at = 0

    def request(self) -> Request:
        self._mark_negations()
        handlers: dict[str, Callable[[Token], None]] = {
            **dict.fromkeys(_NOUNS, self._noun),
            **dict.fromkeys(_PLACES, self._place),
            **dict.fromkeys(_SETTINGS, self._setting),
            **dict.fromkeys(("with", "in", "on", "without"), self._preposition),
            **dict.fromkeys(("event", "cross"), self._event),
            **dict.fromkeys(("manner", "shade"), self._hint),
            "appearance": self._appearance,
            "colour": self._colour,
            "garment": self._appearance,
            "relation": self._relation,
            "direction": self._direction,
            "crossing direction": self._crossing_direction,
            "compass": self._compass,
            "duration": self._duration,
            "speed": self._speed,
            "vague speed": self._vague_speed,
            "time": self._time,
            "count": self._count,
            "doubtful": self._doubtful,
        }
        for index, token in enumerate(self._tokens):
            self._at = index
            if not token.said and token.role in handlers:
                handlers[token.role](token)
        self._finish()
        return self._request

    def _mark_negations(self) -> None:
        """A negation holds for the next word that means something, and for those joined by "or"."""
        for index, token in enumerate(self._tokens):
            if token.role not in ("not", "without"):
                continue
            joined, found = True, False
            for later in self._tokens[index + 1 :]:
                if later.role in GLUE:
                    joined = joined or later.role == "or"
                elif joined and later.role not in ("not", "without", "count"):
                    later.negated, joined, found = not later.negated, False, True
                else:
                    break
            if token.role == "not":
                token.said = ("negation", "not") if found else ("unused", "nothing follows it")

    # Objects

    def _noun(self, token: Token) -> None:
        sense = built_in("Person", "class") if token.role == "someone" else token.sense
        thing = self._thing
        if token.role == "someone" and token.negated:
            return self._appearance(token)
        narrower = thing.kinds and all(k.name[3:] in sense.lineage for k in thing.kinds)
        if thing.kinds and not (token.negated or narrower or self._joined(_NOUNS)):
            return self._appearance(token)  # "car door", "dog chasing a cat"
        self._choose(token, [sense], thing.classes.append, _NOUNS)
        token.said = "class", _negated(token, sense.name)
        if token.role == "someone":
            token.said = "class", f"{sense.name}, ranked by appearance"
        return self._describe(token)

    def _colour(self, token: Token) -> None:
        between = list(takewhile(lambda each: each.role in (*_ADJECTIVES, "of"), self._after))
        noun = next(iter(self._after[len(between) :]), None)
        predicate = VK.colour
        if noun and noun.role == "garment":
            predicate = noun.sense.terms[0]
            if self._thing.kinds and not self._thing.is_a("Person"):  # "near a car, in a red coat"
                self._thing = self._request.subject
            self._describe(noun)
            noun.said = "clothing", noun.sense.name
        elif any(each.role == "appearance" for each in between) and not (
            noun and noun.role in _NOUNS and not self._thing.kinds
        ):
            return self._appearance(token)  # "red hair", "with a white roof"

        def add(choice: Choice) -> None:
            self._thing.colours.append((predicate, choice))

        self._choose(token, [token.sense], add, ("colour",))
        token.said = "colour", _negated(token, token.sense.name)
        return self._describe(token)

    def _direction(self, token: Token) -> None:
        self._choose(token, [token.sense], self._thing.directions.append, ("direction",))
        name = token.sense.name
        meaning = "it moves in the picture" if name == "any" else f"{name} in the picture"
        token.said = "direction", _negated(token, meaning)

    def _speed(self, token: Token) -> None:
        assert token.bounds
        self._thing.speeds_kmh.append(bounds := replace(token.bounds, negated=token.negated))
        token.said = "speed", bounds.test("km/h")

    def _vague_speed(self, token: Token) -> None:
        token.said = "unused", "give a speed, such as 'over 50 km/h'"

    def _doubtful(self, token: Token) -> None:
        if self._thing is not self._request.subject:
            token.said = "unused", "a doubtful object is related to no other"
        else:
            self._request.doubtful = not token.negated
            token.said = "confidence", _negated(token, "vk:DoubtfulObject")

    def _hint(self, token: Token) -> None:
        if token.negated:
            return self._appearance(token)
        token.said = "ranking", "orders the hits by appearance, and excludes none"
        return self._describe(token)

    def _appearance(self, token: Token) -> None:
        """Words that only the encoder can judge."""
        if not token.negated:
            self._thing.must_resemble = True
            token.said = "appearance", "judged from the picture"
            return self._describe(token)
        rest = takewhile(lambda each: each.role in ("appearance", "garment", "filler"), self._after)
        words = [token, *rest]
        for each in words:
            each.said = "appearance", "must not show in the picture"
        return self._thing.unlike.append(joined_text(words))

    # Relations

    def _preposition(self, token: Token) -> None:
        """ "With a bag" is carrying, "with a dog" is near, and "on a bicycle" is riding."""
        noun = self._next_noun()
        if token.role == "without":
            token.said = "negation", "not"
        if not noun or not self._thing.kinds:
            return
        mobile = {"Person", "Vehicle", "Animal"} & set(noun.sense.lineage or ["Person"])
        if token.role in ("with", "without") and mobile:
            self._link(token, "near")
        elif self._thing.is_a("Person") and (mobile or token.role != "on"):
            self._link(token, "rides" if mobile else "carries")
        if token.said and self._thing is not self._request.subject:
            negated = next(each for each in self._after if each.role not in GLUE)
            self._request.links[-1].negated, negated.negated = negated.negated, False

    def _relation(self, token: Token) -> None:
        following = next((each for each in self._after if each.role not in GLUE), None)
        if following and following.role in (*_PLACES, *_SETTINGS) and token.sense.name != "rides":
            following.negated |= token.negated
            token.said = "filler", "leads to a place"
        elif following and following.role in _LOOKS and not self._next_noun():
            self._appearance(token)  # "carrying a ladder"
        else:
            self._link(token, token.sense.name)

    def _link(self, token: Token, relation: str) -> None:
        if len(self._request.links) >= MAX_LINKS:
            token.said = "unused", f"a search may hold {MAX_LINKS} relations"
            return
        visible = relation in _VISIBLE and not token.negated
        self._thing = Description()
        self._lasting = link = RelationPhrase(relation, self._thing, token.negated, visible)
        self._request.links.append(link)
        self._described.append((self._thing, token))
        meaning = f"vk:{relation}" if relation in ("near", "follows", "overtakes") else relation
        meaning = f"vk:{relation}, or so it looks" if visible else meaning
        token.said = "relation", _negated(token, meaning)

    # Events and places

    def _event(self, token: Token) -> None:
        sense = built_in("LineCrossing", "event") if token.role == "cross" else token.sense
        implied = [h for h in self._request.happenings if h.kinds.senses == [sense]]

        def add(kinds: Choice) -> None:
            self._lasting = implied[0] if implied else EventPhrase(kinds)
            if isinstance(self._lasting, EventPhrase) and not implied:
                self._request.happenings.append(self._lasting)

        self._choose(token, [sense], add, ("event", "cross"), by_and=False)
        token.said = "event", _negated(token, sense.name)

    def _place(self, token: Token) -> None:
        if not token.sense.terms:
            self._request.caveats.append(
                f"no zone is named or typed {token.text!r}, so it was judged from the picture; "
                "draw one with `vidkg zone add`"
            )
            return self._appearance(token)
        roles = [each.role for each in self._tokens]
        leads = [each.role for each in self._tokens[: self._at] if each.role in ("from", "to")]
        stated = [e for e in self._tokens if e.role == "event" and not e.negated]
        if leads and {"from", "to"} <= set(roles) and sum(r in _PLACES for r in roles) > 1:
            kind, predicate = "Movement", VK.origin if leads[-1] == "from" else VK.destination
        elif token.role == "line":
            kind, predicate = "LineCrossing", VK.line
        elif stated and not {"ZoneVisit", "LineCrossing"} & set(stated[0].sense.lineage):
            kind, predicate = stated[0].sense, VK.zone  # type: ignore[assignment]
        else:
            kind, predicate = "ZoneVisit", VK.visited
        self._place_in(token, kind, predicate)
        token.said = token.role, _negated(token, token.sense.name)
        return None

    def _place_in(self, token: Token, kind: str | Sense, predicate: NamedNode) -> None:
        def add(choice: Choice) -> None:
            if isinstance(kind, str) and token.negated:  # "not at the gate": it made no such visit
                happening = EventPhrase(Choice([built_in(kind, "event")], negated=True))
                self._request.happenings.append(happening)
                choice.negated = False
            else:
                happening = self._happening(kind)
            happening.places.append((predicate, choice))

        self._choose(token, [token.sense], add, _PLACES, by_and=False)

    def _crossing_direction(self, token: Token) -> None:
        add = self._happening("LineCrossing").crossing_directions.append
        self._choose(token, token.having(token.role), add, (token.role,))
        names = " or ".join(sense.name for sense in token.having(token.role))
        token.said = token.role, _negated(token, names)

    def _compass(self, token: Token) -> None:
        self._request.unanswerable = True
        self._request.caveats.append(
            f"no line has a direction named {token.sense.name!r}, and the picture has only left, "
            "right, up and down; name one with `vidkg line add`"
        )
        token.said = "crossing direction", "no line has this direction"

    def _happening(self, kind: str | Sense) -> EventPhrase:
        """The event of this kind, which a place or a direction implies if none is named."""
        sense = built_in(kind, "event") if isinstance(kind, str) else kind
        for happening in self._request.happenings:
            senses = happening.kinds.senses
            if sense in senses or (isinstance(kind, str) and kind in senses[0].lineage):
                return happening
        self._lasting = happening = EventPhrase(Choice([sense]))
        self._request.happenings.append(happening)
        return happening

    def _setting(self, token: Token) -> None:
        senses = token.having(*_SETTINGS)
        alone = token.role == "scene"  # "rain and fog" is both, but nothing is in two cameras
        self._choose(token, senses, self._request.settings.append, _SETTINGS, by_and=not alone)
        names = (s.name if s.role == token.role else f"the {s.role} {s.name}" for s in senses)
        token.said = token.role, _negated(token, " or ".join(names))

    # Times and numbers

    def _duration(self, token: Token) -> None:
        assert token.bounds
        bounds = replace(token.bounds, negated=token.negated)
        self._lasting.durations_s.append(bounds)
        token.said = "duration", bounds.test("seconds")

    def _time(self, token: Token) -> None:
        assert token.period
        self._request.periods.append((token.period, token.negated))
        token.said = "time", _negated(token, token.period.describe(self._now, self._zone))

    def _count(self, token: Token) -> None:
        self._request.counting = True
        token.said = "count", "the number of hits"

    # Shared steps

    @property
    def _after(self) -> list[Token]:
        return self._tokens[self._at + 1 :]

    def _next_noun(self) -> Token | None:
        """The class that the next words lead up to, as in "a big red car"."""
        for token in self._after:
            if token.role in _NOUNS:
                return token
            if token.role not in ("filler", "of", *_ADJECTIVES) or token.role in ("and", "or"):
                break
        return None

    def _joined(self, roles: Sequence[str], by_and: bool = True) -> bool:
        """Whether this token is the next in a list such as "red, green or blue"."""
        earlier = self._tokens[: self._at][::-1]
        between = list(takewhile(lambda token: token.role in GLUE, earlier))
        last = next(iter(earlier[len(between) :]), None)
        if last is None or last.role not in roles or not last.said or last.said[0] == "appearance":
            return False
        joints = {token.role for token in between}
        listed = not between and any(token.role in ("and", "or") for token in self._after[:3])
        return "or" in joints or (by_and and ("and" in joints or listed))

    def _choose(
        self,
        token: Token,
        senses: list[Sense],
        add: Callable[[Choice], None],
        roles: Sequence[str],
        by_and: bool = True,
    ) -> None:
        if self._open and self._joined(roles, by_and):
            self._open.senses += senses
        else:
            self._open = Choice(list(senses), token.negated)
            add(self._open)

    def _describe(self, token: Token) -> None:
        self._described.append((self._thing, token))

    def _finish(self) -> None:
        request = self._request
        if request.events and request.durations_s:  # "30-second stop"
            request.events[0].durations_s += request.durations_s
            request.durations_s = []
        worn = any(predicate != VK.colour for predicate, _ in request.subject.colours)
        if worn and not request.subject.kinds:
            request.subject.classes.append(Choice([built_in("Person", "class")]))
        give_phrases(request, self._tokens, self._described)
        for token in sorted(self._tokens, key=lambda token: token.start):
            role, meaning = token.said or ("filler", "adds no condition")
            request.readings.append(Reading(token.text, token.start, token.end, role, meaning))
            if role == "unused":
                request.caveats.append(f"{token.text!r} was not used: {meaning}")


def _negated(token: Token, meaning: str) -> str:
    return f"not {meaning}" if token.negated else meaning
