import pytest

from narcp_ros import NarcpError, State
from narcp_ros.bridges.ros_messages import odometry_from_state, stamp_at
from narcp_ros.core.faults import Reason
from narcp_ros.estimation.estimator import Estimator
from narcp_ros.estimation.sources import Sources


def test_a_lost_target_leaves_the_rest_of_the_scene():
    estimator = Estimator(Sources(targets=("red_drone", "blue van")))
    assert estimator.named["blue van"]["fix"].topic == "targets/blue_van/fix"
    for stream, x in ((estimator.own, 0), (estimator.named["blue van"]["odom"], 9)):
        stream.feed(odometry_from_state(State((x, 0, 30)), stamp_at(100)), 100)
    scene = estimator.scene(100)
    assert (scene.targets, list(scene.tracks)) == (("red drone", "blue van"), ["blue van"])
    assert scene.lost["red drone"].reason is Reason.STATE_MISSING
    assert "targets/red_drone/odom" in scene.lost["red drone"].detail


@pytest.mark.parametrize(
    ("names", "words"),
    [
        (("a_b", "A b"), "twice"),
        (("4x4",), "starting with a letter"),
        (("a/b",), "topic"),
        (tuple(f"t{i}" for i in range(17)), "at most 16"),
    ],
)
def test_names_that_cannot_work_are_refused(names, words):
    with pytest.raises(NarcpError, match=words):
        Estimator(Sources(targets=names))
