import pytest

from tests.events.scenes import events, kinds, track


def pacing(for_s):
    there_and_back = [(3 + 3 * n, 0.4 + 0.15 * (n % 2), 0.5) for n in range(for_s // 3)]
    return track("Person", (0, 0.1, 0.5), *there_and_back, (for_s + 6, 0.95, 0.5))


def test_pacing_about_one_place_is_loitering():
    (loitering,) = events(pacing(45))
    assert loitering.kind == "Loitering"
    assert 42 <= loitering.duration_s <= 51


def test_a_short_wait_or_a_long_walk_is_not_loitering():
    assert kinds(pacing(9)) == []
    assert kinds(track("Person", (0, 0.05, 0.5), (25, 0.95, 0.5), size=(0.02, 0.05))) == []


def test_a_figure_on_a_poster_does_not_loiter():
    assert kinds(track("Person", (0, 0.5, 0.5), (100, 0.5, 0.5))) == []


@pytest.mark.parametrize(("seconds", "expected"), [(3, ["Running"]), (7, [])])
def test_running_is_faster_than_a_brisk_walk(seconds, expected):
    assert kinds(track("Person", (0, 0.1, 0.5), (seconds, 0.9, 0.5))) == expected


def test_a_box_that_jumps_to_a_neighbour_is_not_running():
    assert (
        kinds(track("Person", (0, 0.1, 0.5), (3, 0.3, 0.5), (3.1, 0.6, 0.5), (6, 0.8, 0.5))) == []
    )


def test_in_time_lapse_footage_only_the_unusually_fast_run():
    crowd = [track("Person", (5 * n, 0.1, 0.5), (5 * n + 4, 0.9, 0.5)) for n in range(10)]
    (running,) = events(*crowd, track("Person", (60, 0.1, 0.5), (61.9, 0.9, 0.5)))
    assert (running.kind, running.tracks) == ("Running", (10,))


def approaching(x, to_x, wait_s, y=0.5):
    return track("Person", (0, x, y), (4, to_x, y), (4 + wait_s, to_x, y), (8 + wait_s, x, y))


def test_two_who_come_together_and_stay_meet():
    (meeting,) = events(approaching(0.15, 0.47, 8), approaching(0.85, 0.53, 8))
    assert (meeting.kind, meeting.tracks) == ("Meeting", (0, 1))


def test_three_who_come_together_are_one_meeting():
    (meeting,) = events(
        approaching(0.15, 0.46, 8), approaching(0.85, 0.54, 8), approaching(0.1, 0.5, 8)
    )
    assert (meeting.kind, meeting.tracks) == ("Meeting", (0, 1, 2))


def test_a_meeting_with_someone_who_was_hidden_until_then():
    hidden = track("Person", (3.5, 0.53, 0.5), (12, 0.53, 0.5))
    assert kinds(approaching(0.15, 0.47, 8), hidden) == ["Meeting"]


def test_passing_each_other_or_pausing_as_companions_is_no_meeting():
    assert kinds(approaching(0.15, 0.47, 1), approaching(0.85, 0.53, 1)) == []
    assert kinds(approaching(0.15, 0.47, 8), approaching(0.21, 0.53, 8)) == []


@pytest.mark.parametrize(("people", "gatherings"), [(5, 1), (3, 0)])
def test_a_gathering_takes_several_people(people, gatherings):
    crowd = [approaching(0.15 + 0.7 * (n % 2), 0.4 + 0.05 * n, 12) for n in range(people)]
    found = kinds(*crowd)
    assert found.count("Gathering") == gatherings
    assert not (gatherings and "Meeting" in found)


def test_a_group_that_walks_by_is_no_gathering():
    group = [track("Person", (0, 0.1, 0.3 + 0.05 * n), (12, 0.9, 0.3 + 0.05 * n)) for n in range(6)]
    assert kinds(*group) == []
