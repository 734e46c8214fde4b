from narcp_ros.core.faults import Fault


def scene_or_fault(estimator, time_s, name=""):
    """The scene, or why the drone cannot fly to that target, by default the first."""
    scene = estimator.scene(time_s, name)
    return scene if isinstance(scene, Fault) else scene.lost.get(name or scene.targets[0], scene)
