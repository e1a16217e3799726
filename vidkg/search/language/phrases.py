"""What the encoder reads: a thing's own words, with the small words between them."""

from collections.abc import Iterable, Sequence

from vidkg.search.language.lexicon import WORD, is_chinese
from vidkg.search.language.request import Description, Request
from vidkg.search.language.senses import GLUE
from vidkg.search.language.tokens import Token

FIXTURES = ("Furnishing", "StreetFurniture")  # seldom tracked, but seen beside whoever is near them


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
