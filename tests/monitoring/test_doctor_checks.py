from types import SimpleNamespace

import pytest

from narcp_ros import NarcpError, load_pilot
from narcp_ros.tools.doctor.graph import check_graph
from narcp_ros.tools.doctor.latency import check_latency
from narcp_ros.tools.monitor.layouts import layout_for
from narcp_ros.tools.monitor.survey import (
    TARGET_TOPICS,
    Diagnostic,
    Endpoint,
    NodeSettings,
    Survey,
    Topic,
)
from narcp_ros.tools.monitor.view import plain

ODOMETRY, TWIST = "nav_msgs/msg/Odometry", "geometry_msgs/msg/TwistStamped"


def topic(kind, source, sink, rate_hz, age_s=0.01):
    made = Topic(kind, [Endpoint(source, kind)], [Endpoint(sink, kind)])
    made.heard.extend((count / rate_hz, age_s) for count in range(round(3 * rate_hz) + 1))
    made.last = SimpleNamespace(header=SimpleNamespace(frame_id="map"))
    return made


def odometry(rate_hz=50, age_s=0.01):
    return topic(ODOMETRY, "/sim", "/policy", rate_hz, age_s)


def survey_with(topics=(), **fields):
    healthy = {name: Topic("") for name in TARGET_TOPICS}
    healthy.update({"uav/odom": odometry(), "target/odom": odometry()})
    healthy["uav/cmd_vel"] = topic(TWIST, "/policy", "/sim", 10)
    return Survey("/", {**healthy, **dict(topics)}, now_s=3.0, **fields)


def complaints(survey):
    found = [each for each in check_graph(survey, 10, 0.5) if each.result != "ok"]
    assert all(each.fix for each in found)
    return [f"{each.result} {each.name}: {each.detail}. {each.fix}" for each in found]


def test_a_healthy_graph_passes():
    assert complaints(survey_with()) == []


def test_a_slow_gnss_target_is_normal():
    fix = topic("sensor_msgs/msg/NavSatFix", "/gnss", "/policy", rate_hz=1)
    assert complaints(survey_with({"target/odom": Topic(ODOMETRY), "target/fix": fix})) == []


@pytest.mark.parametrize(
    ("name", "broken", "expected"),
    [
        ("uav/odom", Topic(ODOMETRY), "fail uav/odom: nothing publishes"),
        ("uav/odom", Topic(ODOMETRY, [Endpoint("/a", ODOMETRY)]), "/a offers it but sends nothing"),
        ("uav/odom", Topic(ODOMETRY, [Endpoint("/a", TWIST)]), f"Publish {ODOMETRY}"),
        ("uav/odom", odometry(rate_hz=5), "warn uav/odom rate: 5.0 Hz"),
        ("target/odom", odometry(rate_hz=1), "fail target/odom rate: 1.0 Hz, longest gap 1000"),
        ("uav/odom", odometry(age_s=2), "2.000 s behind this clock. Synchronise"),
        ("uav/odom", odometry(age_s=-2), "2.000 s ahead of this clock. Synchronise"),
        ("uav/odom", odometry(age_s=1e9), "Stamp messages with ROS time"),
        ("uav/cmd_vel", topic(TWIST, "/policy", "/recorder", 10), "nothing takes the commands"),
        ("uav/cmd_vel", topic(TWIST, "/policy", "/sim", 6), "6.0 Hz, not 10"),
        ("uav/cmd_vel", Topic(TWIST, [], [Endpoint("/sim", TWIST)]), "warn uav/cmd_vel"),
        (
            "uav/cmd_vel",
            Topic(TWIST, [], [Endpoint("/a", "geometry_msgs/msg/Twist")]),
            "/a expects",
        ),
    ],
)
def test_each_fault_of_a_topic_is_named_once(name, broken, expected):
    (complaint,) = complaints(survey_with({name: broken}))
    assert expected in complaint


def test_with_a_camera_no_target_has_to_report():
    def by_sight(target, level=0):
        rows = {"camera: camera": Diagnostic(level, "It is dark; check the cap.", {}, 3.0)}
        return complaints(survey_with({"target/odom": target}, diagnostics=rows))

    assert "nothing publishes" in complaints(survey_with({"target/odom": Topic(ODOMETRY)}))[0]
    assert by_sight(Topic(ODOMETRY)) == []
    assert by_sight(Topic(ODOMETRY), level=2) == ["fail camera: camera: It is dark. Check the cap."]
    assert "--bridge-target none" in by_sight(Topic(ODOMETRY, [Endpoint("/bridge", ODOMETRY)]))[0]


def test_two_commanders_fail():
    survey = survey_with()
    survey.topics["uav/cmd_vel"].publishers.append(Endpoint("/joystick", TWIST))
    assert "several publishers: /joystick, /policy" in complaints(survey)[0]


def test_one_subscription_that_connects_is_enough():
    standoff = Topic("", [Endpoint("/a", "")], [Endpoint("/policy", "", latched=True)])
    assert "Publish it transient-local" in complaints(survey_with({"narcp/standoff": standoff}))[0]
    standoff.subscribers.append(Endpoint("/policy", ""))
    assert complaints(survey_with({"narcp/standoff": standoff})) == []


def test_the_policy_must_be_on_the_simulators_clock():
    assert "use_sim_time:=true" in complaints(survey_with(simulated_time=True))[0]
    assert "use_sim_time:=false" in complaints(survey_with(clock_readers={"/policy"}))[0]
    assert complaints(survey_with(simulated_time=True, clock_readers={"/policy"})) == []


def test_a_nodes_own_error_is_passed_on():
    rows = {"policy: control": Diagnostic(2, "Hovering; restart it.", {}, 3.0)}
    assert complaints(survey_with(diagnostics=rows)) == [
        "fail policy: control: Hovering. Restart it."
    ]


def test_a_bridges_past_fault_and_a_dead_nodes_error_do_not_count():
    rows = {
        "bridge: autopilot": Diagnostic(2, "disabled: No command.", {"phase": "disabled"}, 3.0),
        "recorder: disk": Diagnostic(2, "Full.", {}, -1.0),
    }
    assert complaints(survey_with(diagnostics=rows)) == []


def test_a_running_node_is_judged_by_its_own_latency():
    values = {"p50_ms": "40", "p99_ms": "80", "deadline_ms": "100", "fresh_decisions": "100"}
    rows = {"pilot: latency": Diagnostic(0, "", values, 3.0)}
    assert "lower rate_hz below 6.25" in complaints(survey_with(diagnostics=rows))[0]


def test_latency_is_judged_against_the_period():
    assert check_latency(load_pilot("hold"), rate_hz=0.01).result == "ok"
    assert "lower rate_hz" in check_latency(load_pilot("hold"), rate_hz=1e9).fix


def test_text_from_the_graph_stays_text():
    assert plain("[red]\x1b[2J").plain == "[red] [2J"


@pytest.mark.parametrize("name", ["monitor.perspective", "monitor.rviz"])
def test_layouts_follow_the_namespace(name, tmp_path):
    at_root = layout_for(name, "", tmp_path).read_text()
    moved = layout_for(name, "fleet/two/", tmp_path).read_text()
    assert moved.count("/fleet/two/narcp/") == at_root.count("/narcp/") > 0
    assert moved.replace("/fleet/two", "") == at_root
    with pytest.raises(NarcpError, match="no ROS namespace"):
        layout_for(name, "it's", tmp_path)


@pytest.mark.messages
def test_the_perspective_plots_fields_that_exist(tmp_path):
    import re

    from narcp_ros import msg

    text = layout_for("monitor.perspective", "", tmp_path).read_text()
    plotted = re.findall(r"/narcp/(\w+)/(\w+)", text)
    assert len(plotted) == 4
    for name, field in plotted:
        assert getattr(msg, name.title()).get_fields_and_field_types()[field] == "double"


def test_the_doctor_knows_the_range_sensors():
    def with_row(**values):
        values = {"points accepted": "9", "obstacle_range": "9", "obstacle_view": "9, 9", **values}
        return survey_with(diagnostics={"policy: obstacles": Diagnostic(0, "", values, 3.0)})

    assert complaints(with_row(obstacle_sensors="points", p99_ms="80")) == []
    assert "Set obstacle_sensors to [points]" in complaints(with_row())[0]
    assert "400 ms old" in complaints(with_row(obstacle_sensors="points", p99_ms="400"))[0]
    unheard = survey_with(settings=NodeSettings(), sensors_elsewhere=["/livox/lidar"])
    assert "to one of: /livox/lidar" in complaints(unheard)[0]
