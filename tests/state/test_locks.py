"""The lease on Cloud Storage. The emulator ignores preconditions, so races are not tried here."""

import pytest

from catdrift import StateError
from catdrift.features.plan import Plan
from catdrift.settings import Settings
from catdrift.state.locks import Lease
from catdrift.state.output import Manifest, Output


def test_a_held_lease_refuses_a_rival_until_it_is_released(bucket):
    first, second = Lease(f"{bucket}/lock", "first"), Lease(f"{bucket}/lock", "second")
    first.acquire()
    with pytest.raises(StateError, match="held by another run"):
        second.acquire()
    second.release()
    first.check()
    first.release()
    second.acquire()
    second.check()


@pytest.mark.parametrize("lapsed", [True, False])
def test_a_dead_jobs_lease_lapses_or_is_taken_over_and_that_job_can_then_not_commit(bucket, lapsed):
    dead, heir = (
        Lease(f"{bucket}/lock", "dead", 0 if lapsed else 600),
        Lease(f"{bucket}/lock", "heir"),
    )
    dead.acquire()
    heir.acquire(take_over=not lapsed)
    with pytest.raises(StateError, match="Another run has taken"):
        dead.check()


def test_a_commit_may_be_retried_but_not_made_over_anothers(tmp_path):
    output, plan = Output(str(tmp_path)), Plan(Settings())
    for _ in range(2):
        output.commit(Manifest(plan, run=1, token="first"))
    with pytest.raises(StateError, match="Another run has changed"):
        output.commit(Manifest(plan, run=1, token="second"))
    assert output.manifest().token == "first"
