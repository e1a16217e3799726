"""What benchmarks.commands runs, in order. A step may rely on earlier ones of its section.

Both libraries first get the real clips, as the camera `road`. The names in braces differ:

- `{busy}` is the camera with the most footage, which in the large library has 100,000 objects.
- `{camera}` is for what derives all of a camera's footage again. It is `road`, unless `--camera`
  names the busy one.
- `{car}`, `{other}` and `{video}` are of the busy camera, and `{real_car}` and `{real_video}` of
  `road`, whose source files exist.
"""

from typing import NamedTuple

COUNT = "SELECT ?class (COUNT(*) AS ?n) {{ ?o a vk:Vehicle ; vk:class ?class }} GROUP BY ?class"
SQUARE = [(0.1, 0.5), (0.9, 0.5), (0.9, 0.9), (0.1, 0.9)]
GROUND_M = [(0, 0), (30, 0), (30, 20), (0, 20)]
CORNERS = " ".join(f"{x},{y}" for x, y in SQUARE)
TIED = " ".join(f"{x},{y}={e},{n}" for (x, y), (e, n) in zip(SQUARE, GROUND_M, strict=True))
CONCEPT = """
@prefix vk: <https://w3id.org/vidkg/ontology#> . @prefix owl: <http://www.w3.org/2002/07/owl#> .
<https://example.org/fleet#RedTruck> a owl:Class ; owl:equivalentClass [ owl:intersectionOf (
  vk:Truck [ a owl:Restriction ; owl:onProperty vk:colour ; owl:hasValue vk:Red ] ) ] .
"""


class Command(NamedTuple):
    line: str  # after `vidkg`
    label: str = ""  # what tells it from other uses of the command
    repeatable: bool = False  # it changes nothing and leaves nothing cached
    may_fail: bool = False


def read(line: str, label: str = "") -> Command:
    return Command(line, label, repeatable=True)


class Request(NamedTuple):
    line: str  # the method, and the address as the OpenAPI description has it, with a query
    label: str = ""
    body: object = None  # JSON; or text, which is a query; or a Path, which is sent as it is


INGEST = Command("ingest {clips} --camera road --timezone UTC", "13 s of video in two files")

COMMANDS = {
    "reading": [
        read("--help"),
        read("videos"),
        read("camera list"),
        read("camera show {busy}"),
        read("camera snapshot road -o snapshot.jpg"),
        read(f"query '{COUNT}'", "vehicles by class"),
        read("query videos", "a named one"),
        read("search red car", "red car"),
        read("search vehicles that are not white --order time", "not white, by time"),
        read("search --like {car}", "by example"),
        read("clip {real_car} -o clip.mp4"),
        read("export -o one.ttl --video {real_video}", "one video"),
        read("ontology show"),
        read("ingest {clips}", "nothing new"),
    ],
    "places": [
        Command("line add gate 0.4,1 0.4,0 --camera {busy}"),
        read("line list --camera {busy}"),
        Command("count --line gate --every 15m"),
        Command("line remove gate --camera {busy}"),
        Command(f"zone add yard {CORNERS} --camera {{camera}}", "*"),
        read("zone list --camera {camera}"),
        Command("zone remove yard --camera {camera}", "*"),
    ],
    "cameras": [
        Command(f"camera calibrate {{camera}} {TIED}", "*"),
        Command("camera set {camera} stop.min_s=8", "*"),
        Command("camera clock {camera} --offset 1h", "*"),
        Command("camera rename {camera} renamed", "*"),
        Command("camera split renamed {camera} --since 2000-01-01", "*"),
        Command("retime {real_video} --shift 5s"),
        Command("camera split road spare {real_video}", "one video"),
        Command("camera merge spare road", "one video"),
    ],
    "corrections": [
        Command("correct relabel {car} truck"),
        Command("correct note {car} checked"),
        Command("correct merge {car} {other}"),
        Command("correct undo"),
        Command("correct split {car} {middle_s}"),
        Command("correct confirm {relation}"),
        Command("correct reject {other}"),
        read("correct list"),
    ],
    "concepts": [
        Command("ontology add fleet.ttl"),
        read("ontology list"),
        read("ontology check"),
        Command("ontology remove fleet"),
    ],
    "learning": [
        Command("train tags tags.csv --features embedding", "8 pictures"),
        Command("train remove tags"),
        Command("train event Jam jam.csv", "6 clips"),
        read("train list"),
        Command("train apply", may_fail=True),  # the made-up videos have no files
        Command("train copy Jam {donor}"),
        Command("train remove Jam", "an event"),
    ],
    "exchange": [
        Command("export -o all.nq", "everything"),
        Command("export -o objects.csv", "a table of objects"),
        Command("push {store} --dry-run", "all but the store's own loading"),
        Command("merge {donor}", "one video"),
        Command("remove {real_video}"),
    ],
}

# These do not depend on the library, or are timed by other means.
ALONE = [
    Command("demo", "a new library"),
    Command("segment {short_clip} -o masks", "2.4 s of video"),
]
APART = ["check", "serve"]

CALLS = {
    "videos()": lambda library: library.videos(),
    "query(): vehicles by class": lambda library: library.query(COUNT.format()),
    "search(): red car": lambda library: library.search("red car"),
}

VIEW = "camera={busy}&view={view}"
REQUESTS = [
    Request("GET /"),
    Request("GET /api/status"),
    Request("GET /api/search", "everything"),
    Request("GET /api/search?q=red car", "red car"),
    Request("GET /api/search?like={car}", "by example"),
    Request("GET /api/suggestions?q=tru"),
    Request("POST /api/pictures", body="picture"),
    Request("GET /api/pictures/{key}"),
    Request("GET /api/thumbnail?iri={car}"),
    Request("GET /api/thing?iri={car}"),
    Request("GET /api/videos"),
    Request("GET /api/videos/{id}"),
    Request("GET /api/videos/{id}/timeline"),
    Request("GET /api/videos/{id}/tracks"),
    Request("GET /api/videos/{id}/file"),
    Request("GET /api/videos/{id}/pieces/{number}"),
    Request("GET /api/clip?iri={real_car}"),
    Request("GET /api/cameras"),
    Request("GET /api/camera/views?camera={busy}"),
    Request("GET /api/camera/names?camera={busy}"),
    Request(f"GET /api/camera/background?{VIEW}"),
    Request(f"GET /api/camera/layer?{VIEW}&layer=paths", "paths"),
    Request(f"GET /api/camera/layer?{VIEW}&layer=heat", "heat map"),
    Request("GET /api/ontology"),
    Request("GET /api/kinds?parent=Object"),
    Request("GET /api/queries"),
    Request("GET /sparql?query=ASK {{}}", "the least"),
    Request("POST /sparql", "vehicles by class", COUNT),
    Request("POST /api/corrections", body={"iri": "{car}", "action": "note", "text": "seen"}),
    Request("GET /api/search?q=red car", "after that change"),
    Request("GET /api/corrections"),
    Request("DELETE /api/corrections/{id}"),
    Request(
        "POST /api/camera/lines?camera={camera}",
        "*",
        {"name": "bar", "start": (0.5, 1), "end": (0.5, 0)},
    ),
    Request("GET /api/counts?line=bar&every=15m", "*"),
    Request("GET /api/counts.csv?line=bar&every=15m", "*"),
    Request("DELETE /api/camera/drawing?camera={camera}&kind=line&name=bar", "*"),
    Request("POST /api/camera/zones?camera={camera}", "*", {"name": "lot", "points": SQUARE}),
    Request(
        "POST /api/camera/calibration?camera={camera}",
        "*",
        {"picture": SQUARE, "ground_m": GROUND_M},
    ),
    Request("POST /api/models", "6 objects", {"name": "Rush", "examples": "{marked}"}),
    Request("GET /api/models"),
    Request("DELETE /api/models?name=Rush"),
]
