"""`narcp say`: finding the node, and spoken orders."""

import ctypes.util
import io
import json
import os
import subprocess
import sys
import termios
import threading
from concurrent.futures import Future

import pytest
import soundfile
import soxr
from ros_support import wait_for
from speech_support import needs, spoken
from std_msgs.msg import String

from narcp_ros.cli.ears import Ears, HeardWords
from narcp_ros.cli.order_console import Listening, OrderConsole
from narcp_ros.nodes.command_node import command_node
from narcp_ros.nodes.plain_orders import SERVICE, PlainOrder
from narcp_ros.nodes.speaker import Speaker
from narcp_ros.orders.speech.sound import Microphone
from narcp_ros.orders.speech.voice import Voice
from narcp_ros.support.errors import NarcpError
from narcp_ros.tools.fly import presence
from narcp_ros.tools.fly.presence import RunningNode, announce, find_node, running_nodes
from narcp_ros.tools.processes import NARCP

ORDER = "Follow the cyclist at ten metres."
SIMULATED, REAL = RunningNode(7, "/fly_1a2b3c", True), RunningNode(0, "/", True)
SECOND = RunningNode(0, "/drone_2", False)


def test_a_node_is_present_for_as_long_as_it_holds_its_name():
    node, environment = RunningNode(9, "/a/b", False), {"ROS_DOMAIN_ID": "9"}
    with announce("a/b", environment), announce("/a/b", environment):  # its starter, and itself
        assert running_nodes().count(node) == 1
    assert node not in running_nodes()


@pytest.mark.parametrize(
    ("running", "domain", "namespace", "expected"),
    [
        ([SIMULATED], "", None, SIMULATED),
        ([], "", None, None),
        ([REAL, SIMULATED], "", None, "Several.*real vehicle.*=0.*simulated.*=7.*/fly_1a2b3c"),
        ([REAL, SIMULATED], "7", None, SIMULATED),
        ([REAL, SIMULATED], "", "/", REAL),
        ([REAL, SECOND], "0", None, "Several"),
        ([REAL, SECOND], "", "drone_2/", SECOND),
        ([SIMULATED], "0", None, None),  # as for a node on another computer
        ([REAL], "", "/fly_1a2b3c", None),
        ([RunningNode(0, "/long...", True)], "", None, "whole of its namespace"),
    ],
)
def test_it_takes_the_one_node_that_fits(monkeypatch, running, domain, namespace, expected):
    monkeypatch.setattr(presence, "running_nodes", lambda: running)
    monkeypatch.setenv("ROS_DOMAIN_ID", domain)
    if isinstance(expected, str):
        with pytest.raises(NarcpError, match=expected):
            find_node(namespace)
    else:
        assert find_node(namespace) == expected


@pytest.fixture
def heard(ros):
    """What a running policy node has been told."""
    inbox = ros.listen(String, "narcp/heard", 100)
    ros.start("policy", policy="classical", targets=["red_van", "cyclist"])
    wait_for(lambda: ros.node.count_publishers("narcp/heard"), "the node")
    return inbox


@pytest.mark.messages
def test_a_recording_reaches_the_node_that_runs_here(heard, tmp_path):
    soundfile.write(tmp_path / "order.ogg", spoken(ORDER), 16000)
    domain = os.environ["ROS_DOMAIN_ID"]
    bare = {name: value for name, value in os.environ.items() if name != "ROS_DOMAIN_ID"}

    def say(*words):  # --check, lest it find a node that is not the test's
        command = [*NARCP, "say", *words, "--check", "--json", "--quiet", "--wait", "60"]
        return subprocess.run(command, env=bare, capture_output=True, text=True)

    wait_for(lambda: len(running_nodes()) == 1, "other policy nodes on this computer to end")
    done = say("--audio", tmp_path / "order.ogg")
    result = json.loads(done.stdout)
    assert result["heard"].startswith("Follow the cyclist")
    assert (result["order"]["target"], result["order"]["distance_m"]) == ("cyclist", 10)
    assert f"ROS_DOMAIN_ID={domain}," in done.stderr


@pytest.fixture
def microphone(tmp_path, monkeypatch):
    """The real one, through PortAudio, on an ALSA device that plays a file at any speed."""
    needs(ctypes.util.find_library("portaudio"), "install libportaudio2")
    sound = soxr.resample(spoken(ORDER), 16000, 44100)
    sound.tofile(tmp_path / "sound")
    device = f'type file slave.pcm {{ type null }} file "/dev/null" infile "{tmp_path}/sound"'
    (tmp_path / "alsa.conf").write_text(f"pcm.!default {{ {device} }}")
    monkeypatch.setenv("ALSA_CONFIG_PATH", str(tmp_path / "alsa.conf"))

    class Pausing(Microphone):
        pauses, has_all = True, False

        def _keep(self, *block):
            super()._keep(*block)
            self.has_all = self.pauses and self._samples > len(sound) - 8000
            if self.has_all:
                raise self._library.CallbackStop

    return Pausing()


class SlowEars(Ears):
    """Once `held` is a list, the test says when hearing ends."""

    held = None

    def hear(self, sound, targets):
        if self.held is None:
            return super().hear(sound, targets)
        self.held.append(Future())
        self.held[-1].set_running_or_notify_cancel()
        return self.held[-1]


@pytest.mark.messages
def test_the_node_checks_guesses_until_it_can_place_one_and_flies_none(heard):
    hearing, before = Future(), len(heard)
    hearing.set_result(["turn angle=many", "turn angle=20", "turn angle=30"])
    with command_node("/") as node:
        speaker = Speaker(node, 60)
        words = HeardWords(speaker, hearing)
        while (chosen := words.chosen()) is None:
            speaker.listen()
    assert chosen == "turn angle=20"
    assert not any("turn" in message.data for message in heard[before:])


def test_it_gives_orders_without_the_generated_types_as_after_pip(ros, heard, monkeypatch):
    monkeypatch.setattr("narcp_ros.nodes.speaker.generated_services", lambda: None)
    with command_node("/") as node:
        speaker = Speaker(node, 60)
        checked = speaker.order("turn angle=20", check_only=True)
        assert checked.accepted and json.loads(checked.typed)["verb"] == "turn"
        refused = speaker.order("follow target=kite", check_only=False)
        assert (refused.accepted, refused.reason) == (False, "unknown_target")
    wait_for(lambda: [message.data for message in heard] == ["follow target=kite"], "the order")
    assert "Send JSON" in ros.call(PlainOrder, SERVICE, load_namespace="stop").message


@pytest.mark.messages
def test_the_console_hears_and_sends_no_speech_after_a_stop(ros, heard, microphone, monkeypatch):
    keyboard, terminal = os.openpty()
    settings, ears, shown = termios.tcgetattr(terminal), SlowEars(), io.StringIO()
    other = ros.publisher(String, "narcp/order")
    for stream in ("stdout", "stderr"):
        monkeypatch.setattr(sys, stream, shown)

    def shows(text, times=1):
        wait_for(lambda: shown.getvalue().count(text) >= times, repr(text))

    def talk():
        microphone.has_all = False
        os.write(keyboard, b"\n")
        wait_for(lambda: microphone.has_all, "the recording")
        os.write(keyboard, b"\n")

    with command_node("/") as node:
        speaker = Speaker(node, 60)
        speaker.await_targets()
        console = OrderConsole(speaker, terminal, Voice(silent=True), Listening(microphone, ears))
        running = threading.Thread(target=console.run, daemon=True)
        running.start()
        shows("Esc stops")
        talk()
        shows("Following the cyclist at 10 m")

        for stop in (
            lambda: os.write(keyboard, b"half an ord\x1b"),  # with no Enter
            lambda: os.write(keyboard, b"halt\n"),
            lambda: other.publish(String(data="abort")),
        ):
            ears.held, before = [], len(heard)
            talk()
            wait_for(lambda: ears.held, "hearing to begin")
            stop()
            wait_for(lambda n=before: len(heard) > n, "the stop, while it still hears")
            shows("is dropped", before)
            ears.held[0].set_result(["move direction=down"])

        microphone.pauses = False
        os.write(keyboard, b"\n")
        shows("over 30 s")
        os.write(keyboard, b"\x04")
        wait_for(lambda: not running.is_alive(), "the console to end")
    assert [message.data for message in heard[1:]] == ["stop", "halt", "abort"]
    assert termios.tcgetattr(terminal) == settings
