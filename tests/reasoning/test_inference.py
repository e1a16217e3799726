import pytest

from tests.reasoning.worlds import World, both, defined, either, some, value, within
from vidkg.errors import VidkgError
from vidkg.graph import iris
from vidkg.reasoning.marks import retract

TRUCK = "vk:Truck, vk:MotorVehicle, vk:Vehicle, vk:Object"
CAR = "vk:Car, vk:MotorVehicle, vk:Vehicle, vk:Object"
ROAD = f"""
:kerb a vk:NoStoppingZone, vk:Zone .  :bay a vk:ParkingZone, vk:Zone .
:truck a {TRUCK} ; vk:class vk:Truck ; vk:duration 200.0 ; vk:speedKmh 3.1e1 ; vk:direction "left" .
:car a {CAR} ; vk:class vk:Car ; vk:colour vk:Red ; vk:duration 9.0 ; vk:speedKmh 8e1 ;
    vk:startedAt "2026-03-01T08:30:00+01:00"^^xsd:dateTime .
:walker a vk:Person, vk:Object ; vk:duration 70.0 .
:long a vk:Stop, vk:Event ; vk:participant :truck ; vk:zone :kerb ; vk:duration 60.5 .
:exact a vk:Stop, vk:Event ; vk:participant :truck ; vk:zone :kerb ; vk:duration 60.0 .
:legal a vk:Stop, vk:Event ; vk:participant :truck ; vk:zone :bay ; vk:duration 90.0 .
:byCar a vk:Stop, vk:Event ; vk:participant :car ; vk:zone :kerb ; vk:duration 90.0 .
"""
BY_TRUCK = some("vk:participant", "vk:Truck")
TRUCK_STOP = both(
    "vk:Stop",
    BY_TRUCK,
    some("vk:zone", "vk:NoStoppingZone"),
    some("vk:duration", within(minExclusive=60)),
)
INVOLVED = ":involvedIn owl:inverseOf vk:participant .\n"


def lasting(datatype="decimal", **facets):
    return both("vk:Stop", some("vk:duration", within(datatype, **facets)))


def after(time):
    return some("vk:startedAt", within("dateTime", minInclusive=f'"{time}"^^xsd:dateTime'))


def rule(name, text):
    return f'{name} vk:rule """PREFIX : <http://example.org/my#> {text}""" .\n'


@pytest.mark.parametrize(
    ("axioms", "expected"),
    [
        (defined(":X", TRUCK_STOP), "long"),
        (defined(":X", lasting(minInclusive=60, maxExclusive=90)), "exact long"),
        (defined(":X", lasting("integer", minExclusive=60, maxInclusive=61)), "long"),
        (defined(":X", lasting("double", maxInclusive="6e1")), "exact"),
        (defined(":X", some("vk:speedKmh", within("int", minExclusive=50))), "car"),
        (defined(":X", some("vk:speedKmh", "xsd:double")), "car truck"),
        (defined(":X", after("2026-03-01T07:30:00Z")), "car"),
        (defined(":X", after("2026-03-01T07:31:00Z")), ""),
        (defined(":X", either("vk:Car", "vk:Person")), "car walker"),
        (defined(":X", value("vk:colour", "vk:Red")), "car"),
        (defined(":X", value("vk:class", "vk:Truck")), "truck"),
        (defined(":X", value("vk:direction", '"left"')), "truck"),
        (defined(":X", value("vk:duration", "60")), "exact"),
        (defined(":X", some("vk:colour", "[ owl:oneOf (vk:Red vk:Blue) ]")), "car"),
        (defined(":X", some("vk:colour", "owl:Thing")), "car"),
        (defined(":X", some("vk:participant", value("vk:colour", "vk:Red"))), "byCar"),
        (defined(":X", some("[ owl:inverseOf vk:zone ]", "vk:IllegalStop")), "kerb"),
        (defined(":X", both("vk:IllegalStop", BY_TRUCK)), "exact long"),
        (defined(":X", "schema:Vehicle"), "car truck"),
        ("vk:Truck rdfs:subClassOf :Heavy . :Heavy rdfs:subClassOf :X .", "truck"),
        (INVOLVED + defined(":X", some(":involvedIn", value("vk:zone", ":bay"))), "truck"),
        ("vk:zone rdfs:subPropertyOf :at . :at rdfs:range :X .", "bay kerb"),
        ("vk:direction rdfs:subPropertyOf :heads . :heads rdfs:domain :X .", "truck"),
        (":bay a :School . " + defined(":X", some("vk:zone", ":School")), "legal"),
        (f":X rdfs:subClassOf {TRUCK_STOP} .", ""),  # necessary conditions recognise nothing
    ],
)
def test_members_of_a_defined_class(axioms, expected):
    assert World(v=ROAD).add(axioms).members(":X") == expected.split()


def test_built_in_composite_events_need_no_ontology_of_the_user():
    assert World(v=ROAD).members("vk:IllegalStop") == ["byCar", "exact", "long"]


def test_a_users_zone_class_gains_its_superclasses_and_feeds_built_in_events():
    world = World(v=ROAD.replace("vk:ParkingZone", ":SchoolGate"))
    assert "legal" not in world.members("vk:IllegalStop")
    world.add(":SchoolGate rdfs:subClassOf vk:NoStoppingZone .")
    assert "legal" in world.members("vk:IllegalStop")


def test_a_users_individuals_gain_superclasses_and_superproperties():
    world = World().add(":mine a vk:Taxi . :note vk:agent :mine .")
    assert world.members("vk:Vehicle") == ["mine"]
    assert world.holds(":note vk:participant :mine")


def test_inferred_facts_are_marked_and_observed_ones_are_not():
    world = World(v=ROAD).add(defined(":X", TRUCK_STOP) + INVOLVED)
    marks = world.query("SELECT ?class { :long vk:inferredAs ?class }")
    assert sorted(row[0].value.rpartition("#")[2] for row in marks) == ["IllegalStop", "X"]
    assert world.holds(
        "[] vk:inferredSubject :car ; vk:inferredProperty :involvedIn ; vk:inferredValue :byCar"
    )
    assert not world.holds("[] vk:inferredProperty vk:participant")
    assert world.holds(f"GRAPH {iris.video('v')} {{ :long a :X . :car :involvedIn :byCar }}")


def test_removing_an_ontology_leaves_no_trace_and_takes_nothing_observed():
    world = World(v=ROAD)
    before = set(world.store)
    world.add(
        defined(":X", both("vk:Car", value("vk:colour", "vk:Red"), value("vk:duration", "9")))
        + INVOLVED
        + "vk:Stop a owl:Class . :X rdfs:subClassOf vk:Taxi ."
        + rule(":R", "CONSTRUCT { [] a :Note ; :on ?x . ?x a vk:Car ; :seen true } { ?x a :X }")
    )
    assert world.members("vk:Taxi") == ["car"]
    assert len({quad.triple for quad in world.store}) == len(world.store)
    world.ontologies.clear()
    assert set(world.update().store) == before


def test_a_triple_that_comes_to_be_observed_outlives_the_ontology():
    world = World(v=ROAD).add("vk:Car rdfs:subClassOf :X .")
    retract(world.store, iris.video("v"))
    world.observe("v", ":car a :X .")
    world.ontologies.clear()
    assert world.update("v").members(":X") == ["car"]


@pytest.mark.parametrize(
    "axioms",
    [
        defined(":X", some("vk:participant", some("vk:follows", "vk:Truck"))),
        defined(":Y", some("vk:follows", "vk:Truck")) + defined(":X", some("vk:participant", ":Y")),
        INVOLVED + defined(":X", some(":involvedIn", "vk:Stop")),
        rule(":R", "CONSTRUCT { ?e a :X } { ?e vk:participant/vk:follows/a vk:Truck }"),
    ],
)
def test_updating_one_video_gives_what_reasoning_afresh_would(axioms):
    videos = {f"other{number}": f":o{number} a {CAR} ." for number in range(8)}
    videos["second"] = f":car a {CAR} ; vk:follows :truck ."
    videos["third"] = ":stop a vk:Stop, vk:Event ; vk:participant :car ; vk:zone :kerb ."
    world = World(**videos).add(axioms)
    videos["first"] = f":truck a {TRUCK} . :kerb a vk:NoStoppingZone, vk:Zone ."
    world.observe("first", videos["first"])
    world.update("first")
    assert world.members(":X")
    assert world.members("vk:IllegalStop") == ["stop"]
    assert set(world.store) == set(World(**videos).add(axioms).store)


@pytest.mark.parametrize("changed", ["first", "second"])
def test_an_object_that_spans_files_is_judged_by_all_of_them(changed):
    car = f"<{iris.full(iris.within('first', 'object', '1'))}>"
    videos = {f"other{number}": f":o{number} a {CAR} ." for number in range(8)}
    videos["first"] = f"{car} a {CAR} ; vk:appearance :one ."
    videos["second"] = f"{car} vk:appearance :two ; vk:follows :truck . :truck a {TRUCK} ."
    last = videos.pop(changed)
    world = World(**videos).add(defined(":X", both("vk:Car", some("vk:follows", "vk:Truck"))))
    world.observe(changed, last)
    assert world.update(changed).holds(f"GRAPH {iris.video('first')} {{ {car} a :X }}")


def test_an_ontology_that_the_footage_contradicts_is_refused_with_the_cause():
    slow = defined(":Slow", both("vk:Object", some("vk:duration", within(minExclusive=60))))
    with pytest.raises(VidkgError, match=r"walker> contradicts.*vk:Person and vk:Vehicle"):
        World(v=ROAD).add(slow + ":Slow rdfs:subClassOf vk:Vehicle .")
    with pytest.raises(VidkgError, match=r"exact> contradicts.*vk:duration.*> 60"):
        World(v=ROAD).add(f"vk:Stop rdfs:subClassOf {lasting(minExclusive=60)} .")


def test_later_footage_that_contradicts_an_ontology_is_reported_and_kept(caplog):
    slow = defined(":Slow", both("vk:Object", some("vk:duration", within(minExclusive=60))))
    world = World().add(slow + ":Slow rdfs:subClassOf vk:Vehicle .")
    world.observe("v", ROAD)
    world.update("v")
    assert world.members(":Slow") == ["truck"]
    assert world.members("vk:Person") == ["walker"]
    assert "walker> contradicts" in caplog.text


def test_rules_and_axioms_feed_each_other():
    world = World(v=ROAD).add(
        defined(":Bad", TRUCK_STOP)
        + rule(":A", "CONSTRUCT { [] a :Ticket ; :for ?v } { ?v a :Offender }")
        + rule(":B", "CONSTRUCT { ?v :committed ?s } { ?s a :Bad ; vk:participant ?v }")
        + ":committed rdfs:domain :Offender . :Ticket rdfs:subClassOf :Paper ."
    )
    assert len(world.members(":Paper")) == 1
    assert world.holds(
        f"GRAPH {iris.video('v')} {{ [] a :Ticket ; :for :truck ; vk:inferredBy :A }}"
    )


def test_a_rule_may_state_an_aligned_class():
    world = World(v=ROAD).add(rule(":R", "CONSTRUCT { ?c a schema:Vehicle } { ?c a vk:Car }"))
    assert world.members("schema:Vehicle") == ["car"]


def test_nested_new_nodes_stay_apart():
    text = "CONSTRUCT { [] a :Note ; :about [ :vehicle ?v ] } { ?v a vk:Vehicle }"
    assert len(World(v=ROAD).add(rule(":R", text)).members(":Note")) == 2


def test_a_rule_that_never_ends_is_refused_or_later_set_aside(caplog):
    endless = rule(":R", "CONSTRUCT { [] a vk:Person ; :parentOf ?p } { ?p a vk:Person }")
    with pytest.raises(VidkgError, match="rule R still finds new facts"):
        World(v=ROAD).add(endless)
    world = World().add(endless + defined(":X", TRUCK_STOP))
    world.observe("v", ROAD)
    world.update("v")
    assert (world.members("vk:Person"), world.members(":X")) == (["walker"], ["long"])
    assert "Not applied" in caplog.text


@pytest.mark.parametrize(
    ("car", "person", "near", "expected"),
    [
        ((5, 35), (15, 60), (15.5, 19), "vk:DropOff"),
        ((5, 35), (2, 25), (21, 25), "vk:Boarding"),
        ((5, 35), (2, 60), (15, 19), None),  # walks past
        ((5, 35), (15, 60), (24, 28), None),  # comes into view elsewhere
        ((5, 35), (31, 60), (31, 33), None),  # after the car has moved off
        ((10, 30), (15, 25), (15, 25), None),  # beside a car that is never seen to come or go
    ],
)
@pytest.mark.parametrize("other_videos", [0, 8])
def test_a_person_who_appears_or_disappears_beside_a_car(car, person, near, expected, other_videos):
    def timed(start_s, end_s):
        return f"vk:video {iris.video('v')} ; vk:start {start_s:.1f} ; vk:end {end_s:.1f}"

    world = World(**{f"v{number}": f":o{number} a {CAR} ." for number in range(other_videos)})
    world.observe(
        "v",
        f""":car a {CAR} ; vk:direction "left" ; {timed(*car)} .
        :p a vk:Person, vk:Object ; {timed(*person)} .
        :stop a vk:Stop, vk:Event ; vk:participant :car ; {timed(10, 30)} .
        :near a vk:Nearness, vk:Relation ; vk:participant :car, :p ; {timed(*near)} .""",
    )
    world.update("v")
    found = [name for name in ("vk:DropOff", "vk:Boarding") if world.members(name)]
    assert found == ([expected] if expected else [])
    assert world.holds(":stop vk:passenger :p") == bool(expected)
