"""A call's id follows everything that the library receives and nothing else, and replay repeats it all."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from driving import function_counts
from fake_job import job, replay
from job_variants import CASES


@pytest.fixture(scope="module", params=CASES, ids=lambda case: case.name)
def case(request):
    return request.param


@pytest.fixture(scope="module")
def original(case, tmp_path_factory):
    """Each of the case's distinct requests, made once."""
    result = job(tmp_path_factory.mktemp(case.name), *case.distinct())
    statuses = dict(zip(case.distinct(), (status for status, _, _ in result.answers())))
    assert statuses == dict.fromkeys(case.distinct(), 0)
    return result


@pytest.fixture(scope="module")
def ids(case, original):
    """The call id of each request."""
    found = list(original.counts(case.function))
    assert len(found) == len(case.distinct()), "two requests share an id"
    return dict(zip(case.distinct(), found))


@pytest.fixture(scope="module")
def replays(case, original, ids):
    """Every call replayed, under the recorder. `--all` leaves out queries, so those go one by one."""
    choices = ["--all"] if case.computes else ids.values()
    with ThreadPoolExecutor(4) as pool:
        return list(pool.map(lambda choice: replay(original, choice, recorded=True), choices))


def test_the_variants_change_every_option(case, tmp_path):
    requests = case.distinct() + case.same()
    options = {name for _, _, names in job(tmp_path, *requests, recorded=False).answers() for name in names}
    assert options == {word.partition("=")[0] for request in requests for word in request.split()[1:]}


def test_the_library_receives_the_same_with_and_without_the_shim(case, original, tmp_path):
    plain = job(tmp_path, *case.distinct(), recorded=False).received(case.function)
    assert original.received(case.function) == plain
    assert len(set(plain)) == len(case.distinct()), "two requests are the same call"


def test_a_second_run_in_another_order_gives_the_same_ids(case, ids, tmp_path):
    backwards = case.distinct()[::-1]
    again = job(tmp_path, *(f"{request} elsewhere=1 stream=1 garbage=77" for request in backwards))
    assert dict(zip(backwards, again.counts(case.function))) == ids


def test_alternating_calls_are_told_apart_and_counted_exactly(case, ids, tmp_path):
    # Each variant has a count of its own, so that one taken for another cannot cancel out.
    default, *variants = case.distinct()
    repeats = {variant: 2 + index % 3 for index, variant in enumerate(variants)}
    rounds = [variant for turn in range(4) for variant in variants if turn < repeats[variant]]
    alternating = job(tmp_path, *(request for variant in rounds for request in (default, variant)))
    counts = alternating.counts(case.function)
    assert {request: counts.get(call) for request, call in ids.items()} == {default: len(rounds), **repeats}
    assert function_counts(alternating.trace)[case.function] == 2 * len(rounds)


def test_addresses_streams_and_history_leave_the_id_alone(case, ids, tmp_path):
    requests = 2 * case.same()
    result = job(tmp_path, *requests)
    assert len(set(result.received(case.function))) == 1, "these requests are not the same call"
    assert result.counts(case.function) == {ids[case.name]: len(requests)}


def test_replay_passes_exactly(ids, replays):
    trials = {trial["call"]: trial for each in replays for trial in each.trials()}
    others = {
        request: trials.get(call)
        for request, call in ids.items()
        if call not in trials or (trials[call]["verdict"], trials[call]["fidelity"]) != ("passed", "exact")
    }
    assert others == {}
    assert {each.exit_code for each in replays} == {0}


def test_the_library_receives_the_same_from_job_and_replay(case, original, replays):
    replayed = {line for each in replays for line in each.received(case.function)}
    from_job = dict(zip(case.distinct(), original.received(case.function)))
    assert [request for request, line in from_job.items() if line not in replayed] == []
    assert replayed == set(from_job.values())


def test_recording_a_replay_gives_the_original_ids(case, ids, replays):
    replayed = {call for each in replays for call in each.counts(case.function)}
    assert [request for request, call in ids.items() if call not in replayed] == []
    assert replayed == set(ids.values())
