"""What a search text asks for, once it is read."""

from dataclasses import dataclass, field

from pyoxigraph import NamedNode

from vidkg.search.language.periods import TimePhrase
from vidkg.search.language.quantities import Bounds
from vidkg.search.language.senses import Sense


@dataclass(frozen=True)
class Reading:
    """How a stretch of the text was read. Every word is in exactly one."""

    text: str
    start: int  # offsets in the search text
    end: int
    role: str  # such as "class", "colour", "appearance", "filler" or "unused"
    meaning: str


@dataclass
class Choice:
    """Any one of these or, negated, none of them."""

    senses: list[Sense]
    negated: bool = False

    @property
    def terms(self) -> list[NamedNode]:
        return [term for sense in self.senses for term in sense.terms]


@dataclass
class Description:
    """An object: the one looked for, or one that it is related to."""

    classes: list[Choice] = field(default_factory=list)
    colours: list[tuple[NamedNode, Choice]] = field(default_factory=list)  # with their property
    directions: list[Choice] = field(default_factory=list)
    speeds_kmh: list[Bounds] = field(default_factory=list)
    phrase: str = ""  # the words that describe how it looks
    plain: str = ""  # the phrase without the words that only the encoder can judge
    must_resemble: bool = False  # the phrase says more than the graph knows
    unlike: list[str] = field(default_factory=list)  # phrases that it must not resemble

    @property
    def kinds(self) -> list[Sense]:
        return [sense for choice in self.classes if not choice.negated for sense in choice.senses]

    def is_a(self, name: str) -> bool:
        return bool(self.kinds) and all(name in sense.lineage for sense in self.kinds)


@dataclass
class EventPhrase:
    """An event in which the subject takes part."""

    kinds: Choice
    places: list[tuple[NamedNode, Choice]] = field(default_factory=list)  # with their property
    crossing_directions: list[Choice] = field(default_factory=list)
    durations_s: list[Bounds] = field(default_factory=list)


@dataclass
class RelationPhrase:
    relation: str  # a property, or "behind" or "ahead"
    other: Description
    negated: bool = False
    visible: bool = False  # it shows in the subject's own picture, so likeness may also find it
    durations_s: list[Bounds] = field(default_factory=list)


@dataclass
class Request:
    subject: Description = field(default_factory=Description)
    happenings: list[EventPhrase] = field(default_factory=list)
    links: list[RelationPhrase] = field(default_factory=list)
    settings: list[Choice] = field(default_factory=list)  # scenes, tags, cameras and videos
    periods: list[tuple[TimePhrase, bool]] = field(default_factory=list)  # each may be negated
    durations_s: list[Bounds] = field(default_factory=list)
    counting: bool = False
    doubtful: bool = False  # it asks for the doubtful objects in place of the others
    whole_phrase: str = ""  # how a whole picture of it would look
    whole_plain: str = ""
    readings: list[Reading] = field(default_factory=list)
    caveats: list[str] = field(default_factory=list)
    unanswerable: bool = False  # it names something that the library cannot know

    @property
    def events(self) -> list[EventPhrase]:
        return [each for each in self.happenings if not each.kinds.negated]

    @property
    def tags(self) -> list[NamedNode]:
        senses = (sense for each in self.settings if not each.negated for sense in each.senses)
        return [term for sense in senses if sense.role == "tag" for term in sense.terms]

    @property
    def names_an_object(self) -> bool:
        thing = self.subject
        said = thing.classes, thing.colours, thing.directions, thing.speeds_kmh, thing.unlike
        return any((*said, self.links, self.doubtful)) or len(self.events) < len(self.happenings)
