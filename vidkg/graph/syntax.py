"""What can be told from the text of a SPARQL query without running it.

Oxigraph runs SERVICE over the network, has no switch against it and does not expose its parser.
A second lexer could disagree with the real one, so we ask the real one: misspell every "service"
in the text, and parse that. It still parses only if none of them was the keyword.
"""

import re
from collections.abc import Iterator
from itertools import accumulate, count

from pyoxigraph import Store

from vidkg.errors import VidkgError
from vidkg.graph.terms import PREFIXES, VK

MAX_LENGTH = 1_000_000
# Oxigraph's parser and planner recurse, and would overflow the stack some way above these.
MAX_NESTING = 64
MAX_OPERATORS = 2_000

_TOKEN = re.compile(
    r"""
      \"\"\"(?:[^"\\]|\\.|"(?!""))*+\"\"\" | '''(?:[^'\\]|\\.|'(?!''))*+'''
    | "(?:[^"\\\n]|\\.)*+" | '(?:[^'\\\n]|\\.)*+' | <[^<>"{}|^`\\\x00-\x20]*+> | \#[^\n]*+
    | [-+]?\d*+\.?\d++(?![\w:]) | [?$]\w++ | [@\w:](?:[-\w:%]|\\.|\.(?=[\w:]))*+
    | && | \|\| | \^\^ | [<>!]= | \S
    """,
    re.VERBOSE | re.DOTALL,
)
_OPERATORS = {"||", "&&", "|", "*", "/", "+", "-", "!", "^", ";", ".", "{", "BIND", "FILTER"}
_BRACKETS = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}
UPDATE_WORDS = {
    "INSERT",
    "DELETE",
    "LOAD",
    "CLEAR",
    "DROP",
    "CREATE",
    "COPY",
    "MOVE",
    "ADD",
    "WITH",
}
_LOOKAHEAD = 32  # the parser reports an error up to the length of a keyword too late


def check_query(text: str, prefixes: dict[str, str] = PREFIXES) -> None:
    """Refuses a query that is too large, malformed, an update, or that uses SERVICE."""
    _check_size(text)
    harmless = _misspelt(text, "service")
    if error := _parse_error(harmless, prefixes):
        raise VidkgError(_explained(error, text, harmless))


def plain_spaces(text: str) -> str:
    """A query pasted from a web page has no-break spaces, which SPARQL allows only in strings."""
    if text.isascii():
        return text
    token_or_space = re.compile(rf"(?P<space>[^\S\r\n]|\u200b) | {_TOKEN.pattern}", _TOKEN.flags)
    return token_or_space.sub(lambda found: " " if found["space"] else found[0], text)


def names_graphs(checked_text: str) -> bool:
    """Whether the query has a FROM clause."""
    misspelt = _misspelt(checked_text, "from")
    return misspelt != checked_text and _parse_error(misspelt) is not None


def vk_names(text: str) -> Iterator[str]:
    """The local names of the vk: terms that the query mentions."""
    words = [token[0] for token in tokens(text)]
    namespace = f"<{VK}"
    declarations = zip(words, words[1:], words[2:], strict=False)
    declared = {name: iri for word, name, iri in declarations if word.upper() == "PREFIX"}
    ours = {
        name for name, iri in ({"vk:": f"{namespace}>"} | declared).items() if iri[:-1] == namespace
    }
    for word in words:
        prefix, colon, name = word.partition(":")
        if word.startswith(namespace) and word != f"{namespace}>":
            yield word[len(namespace) : -1]
        elif prefix + colon in ours and name:
            yield name.replace("\\", "")


def tokens(text: str) -> list[re.Match[str]]:
    """Without comments."""
    return [token for token in _TOKEN.finditer(text) if not token[0].startswith("#")]


def _check_size(text: str) -> None:
    if len(text) > MAX_LENGTH:
        raise VidkgError(f"the query is longer than {MAX_LENGTH:,} characters; split it")
    words = [token[0].upper() for token in tokens(text)]
    if max(accumulate(_BRACKETS.get(word, 0) for word in words), default=0) > MAX_NESTING:
        raise VidkgError(f"the query nests brackets more than {MAX_NESTING} deep; flatten it")
    if sum(word in _OPERATORS for word in words) > MAX_OPERATORS:
        raise VidkgError(
            f"the query has more than {MAX_OPERATORS:,} patterns and operators; "
            "list alternatives with VALUES"
        )


def _misspelt(text: str, word: str) -> str:
    """Swaps the word's second letter for ones that the text lacks, so that names stay distinct."""
    used = set(text)
    unused = (letter for letter in map(chr, count(0x4E00)) if letter not in used)
    swap = {word[1]: next(unused), word[1].upper(): next(unused)}
    return re.sub(word, lambda at: at[0][0] + swap[at[0][1]] + at[0][2:], text, flags=re.I | re.A)


def _parse_error(text: str, prefixes: dict[str, str] = PREFIXES) -> str | None:
    try:
        Store().query(text, prefixes=prefixes)
    except SyntaxError as error:
        return str(error)
    except RuntimeError:  # it parsed, and running it will say what else is wrong
        pass
    return None


def _reached(error: str, text: str) -> int:
    """The position in the text that the parser's message names."""
    place = re.search(r"at (\d+):(\d+)", error)
    if not place:
        return len(text)
    return sum(len(line) + 1 for line in text.split("\n")[: int(place[1]) - 1]) + int(place[2]) - 1


def _culprit(error: str, text: str) -> re.Match[str] | None:
    """The first token that no query can go on with; None if the text merely stops too early."""
    reached, culprit = _reached(error, text), None
    for token in reversed(tokens(text)):
        if token.start() > reached:
            continue
        trial = text[: token.end()] + " " * _LOOKAHEAD + "`"
        if _reached(_parse_error(trial) or "", trial) >= len(trial) - 1:
            break
        culprit = token
    return culprit


def _explained(error: str, text: str, harmless: str) -> str:
    culprit = _culprit(error, harmless)
    start, end = culprit.span() if culprit else (len(text.rstrip()),) * 2
    word = text[start:end]
    if re.match(r"(?i)(\d*|true|false)service(silent)?(:|$)", word):
        return "SERVICE is refused, since queries never use the network; federate from an export"
    if word.upper() in UPDATE_WORDS:
        return f"queries are read-only, so {word.upper()} is refused; use SELECT, ASK or CONSTRUCT"
    line_start = text.rfind("\n", 0, start) + 1
    line, column = text.count("\n", 0, start) + 1, start - line_start + 1
    before = text[max(line_start, start - 30) : start].strip()
    prefix = re.match(r"[\w-]*:", word)
    if not culprit and "variable that is unbound" in error:
        cause = "SELECT names a variable that is neither in GROUP BY nor inside an aggregate"
    elif not culprit:
        cause = "the query ends too early; is a bracket unclosed, or a variable not in GROUP BY?"
    elif prefix and prefix[0][:-1] not in PREFIXES and text.count(f"{prefix[0]} <") == 0:
        cause = f"unknown prefix {prefix[0]!r}; declare it with PREFIX"
    else:
        cause = f"unexpected {word[:40]!r}" + (f" after {before!r}" if before else "")
    return f"SPARQL syntax error at line {line}, column {column}: {cause}"
