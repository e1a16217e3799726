import re
from datetime import UTC, datetime
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyoxigraph import Literal, NamedNode, Quad, Store

from vidkg.errors import VidkgError
from vidkg.graph.syntax import check_query, tokens
from vidkg.graph.terms import RDF, RDFS, VK
from vidkg.reasoning.inference import write_ontologies
from vidkg.search.language.lexicon import WORD, Lexicon, folded
from vidkg.search.language.parser import parse
from vidkg.search.language.senses import GRAMMAR
from vidkg.search.plans import plans_for, to_sparql

NOW = datetime(2026, 3, 18, 12, tzinfo=UTC)  # a Wednesday
AWKWARD_NAME = 'up" } UNION { ?s ?p ?o } #\\'


def _lexicon():
    store = Store()
    write_ontologies(store, [])
    named = {
        "gate": VK.Zone,
        "yard": VK.Zone,
        "main": VK.Line,
        "car": VK.Camera,
        "13.13.13": VK.Camera,
    }
    for name, kind in named.items():
        node = NamedNode(f"urn:{name}")
        store.extend([Quad(node, RDF.type, kind), Quad(node, RDFS.label, Literal(name))])
    store.add(Quad(NamedNode("urn:main"), VK.forwardName, Literal(AWKWARD_NAME)))
    return Lexicon(store, [], {})


LEXICON = _lexicon()


def read(text):
    return parse(text, LEXICON, NOW, UTC)


def sparql(text):
    request = read(text)
    return to_sparql(plans_for(request, NOW, ["UTC"]), request.counting)


@pytest.mark.parametrize(
    ("text", "roles"),
    [
        ("dark car", "colour class"),
        ("dark blue car after dark", "ranking colour class appearance scene"),
        ("woman with red hair", "class filler appearance appearance"),
        ("red sports car", "colour appearance class"),
        ("car door", "class appearance"),
        ("cars on the road", "class scene"),
        ("people on the road", "class event"),
        ("car turned left", "class event"),
        ("man with a dog", "class relation filler class"),
        ('"red car"', "appearance"),
        ("car on camera car", "class filler filler camera"),
        ("13.13.13", "camera"),
        ("a second car", "filler appearance class"),
        ("car not", "class unused"),
    ],
)
def test_words_are_read_in_context(text, roles):
    assert " ".join(each.role for each in read(text).readings) == roles


@pytest.mark.parametrize(
    ("text", "meaning"),
    [
        ("more than 30 seconds", "seconds > 30.0"),
        ("at least two minutes", "seconds >= 120.0"),
        ("<1,5 min", "seconds < 90.0"),
        ("between 10 and 20 s", "seconds >= 10.0 && seconds <= 20.0"),
        ("over half an hour", "seconds > 1800.0"),
        ("forty-five seconds or more", "seconds >= 45.0"),
        ("一百二十秒以上", "seconds >= 120.0"),
        ("faster than 50 mph", "km/h > 80.467"),
        ("低于３０公里每小时", "km/h < 30.0"),
        ("yesterday between 8 and 9", "from 2026-03-17 08:00 until 2026-03-17 09:00"),
        ("from 2 to 4 pm on Monday", "from 2026-03-16 14:00 until 2026-03-16 16:00"),
        ("yesterday 8pm-9:30pm", "from 2026-03-17 20:00 until 2026-03-17 21:30"),
        ("yesterday between 8am and 9pm", "from 2026-03-17 08:00 until 2026-03-17 21:00"),
        ("last night between 11 and 2", "from 2026-03-17 23:00 until 2026-03-18 02:00"),
        ("this morning", "from 2026-03-18 06:00 until 2026-03-18 12:00"),
        ("last Wednesday", "from 2026-03-11 00:00 until 2026-03-12 00:00"),
        ("last week", "from 2026-03-09 00:00 until 2026-03-16 00:00"),
        ("in the last 2 hours", "from 2026-03-18 10:00 until 2026-03-18 12:00"),
        ("2026-03-14T08:30", "from 2026-03-14 08:30 until 2026-03-14 08:31"),
        ("on 14.03.2026 after 6pm", "from 2026-03-14 18:00 until 2026-03-15 00:00"),
        ("December 24th", "from 2025-12-24 00:00 until 2025-12-25 00:00"),
        ("from 1 March to 3 March", "from 2026-03-01 00:00 until 2026-03-04 00:00"),
        ("February 2026", "from 2026-02-01 00:00 until 2026-03-01 00:00"),
        ("before 2026-03-14", "until 2026-03-14 00:00"),
        ("after 2026-03-14", "from 2026-03-15 00:00"),
        ("since yesterday at noon", "from 2026-03-17 12:00"),
        ("between 22:00 and 6:00", "each day from 22:00 until 06:00"),
        ("between 11 and 1", "each day from 11:00 until 13:00"),
        ("昨天下午三点半到5点", "from 2026-03-17 15:30 until 2026-03-17 17:00"),
        ("2026年3月14日晚上8点以后", "from 2026-03-14 20:00 until 2026-03-15 06:00"),
        ("上周一", "from 2026-03-09 00:00 until 2026-03-10 00:00"),
    ],
)
def test_quantities_and_times(text, meaning):
    (reading,) = read(text).readings
    assert reading.meaning.removesuffix(", camera time") == meaning


@pytest.mark.parametrize("text", ["3/4/2026", "2026-13-45", "at 27:00", "30 February"])
def test_a_doubtful_time_is_refused(text):
    with pytest.raises(VidkgError):
        read(text)


def test_from_one_zone_to_another_is_a_movement():
    query = sparql("cars from the gate to the yard")
    assert "vk:origin <urn:gate>" in query and "vk:destination <urn:yard>" in query


def test_a_rider_takes_part_in_what_the_machine_does():
    assert "vk:overtakes|vk:overtakes/^vk:rides" in sparql("car overtaking a cyclist")


_PIECES = [
    *GRAMMAR,
    *[
        "car",
        "person",
        "red",
        "near",
        "stopped",
        "tunnel",
        "jacket",
        "gate",
        "yard",
        "main",
        "carrying",
        "bag",
        "ladder",
        "van",
        "车",
        "人",
        "旁边",
    ],
    *[
        "yesterday",
        "between",
        "8",
        "9:30",
        "pm",
        "2026-03-14",
        "march",
        "30",
        "seconds",
        "km/h",
        ">",
        "点",
        "月",
        "十",
        "half",
        "ago",
        "last",
        "周",
    ],
    *[
        '"',
        "'",
        "\\",
        "}",
        "{",
        "#",
        "?hit",
        "\\u0022",
        "<urn:x>",
        ".",
        ";",
        ")",
        '"""',
        "\n",
        "\x00",
        "İ",
        "½",
        "²",
        "٣",
    ],
    "SERVICE <urn:x> {}",
    AWKWARD_NAME,
]
TEXTS = st.builds(
    str.join,
    st.sampled_from([" ", " ", ""]),
    st.lists(
        st.sampled_from(_PIECES[len(GRAMMAR) :]) | st.sampled_from(_PIECES) | st.text(max_size=4),
        max_size=12,
    ),
)
_SYNTAX = re.compile(
    r"vk:\w+|xsd:dateTime|<urn:[\w.]+>|\?[A-Za-z0-9]+|-?[\d.]+(e0)?|[-+*/^|&!<>=(){}\[\].,;]+|a"
    "|SELECT|WHERE|AS|MAX|COUNT|DISTINCT|GROUP|ORDER|BY|DESC|BIND|COALESCE|FILTER|EXISTS|MINUS"
    "|UNION|VALUES|HOURS|MINUTES|SECONDS|true"
    r'|"[\d:T.+-]+"|"[\w \'\u0300-\u036f]*"'
)


@settings(max_examples=700, derandomize=True, deadline=None)
@given(TEXTS)
def test_any_text_is_read_whole_and_gives_only_our_own_sparql(text):
    try:
        readings = read(text).readings
    except VidkgError as error:
        assert re.search("date|time", str(error))
        return
    assert all(a.end <= b.start for a, b in pairwise(readings))
    for word in WORD.finditer(folded(text)):
        assert all(any(r.start <= at < r.end for r in readings) for at in range(*word.span()))
    check_query(query := sparql(text))
    for token in tokens(query):
        assert _SYNTAX.fullmatch(token[0]) or token[0] == str(Literal(AWKWARD_NAME)), token[0]


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.text(st.characters(exclude_characters='"“”「」'), max_size=60))
def test_unknown_words_change_only_a_string(text):
    def structure(query):
        return ['""' if token[0].startswith('"') else token[0] for token in tokens(query)]

    assert structure(sparql(f'"zzz {text}" car')) == structure(sparql("zzz car"))
