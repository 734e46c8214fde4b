"""Real node processes for tests, and a node in the test's own process that talks to them."""

import functools
import threading
import time

import pytest

from narcp_ros.tools.processes import Child, node_command

DEADLINE_S = 60.0  # generous: it only passes when something is broken


def wait_for(condition, what="the condition", timeout_s=DEADLINE_S):
    """Return the first true value of `condition()`, or fail the test at the deadline."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        if time.monotonic() > deadline:
            pytest.fail(f"Waited {timeout_s:g} s for {what}.")
        time.sleep(0.02)
    return value


class Inbox(list):
    """The messages of one topic, oldest first."""

    def __init__(self, topic):
        super().__init__()
        self.topic = topic

    def next(self, matches=lambda message: True, timeout_s=DEADLINE_S):
        """The first matching message that arrives from now on."""
        start = len(self)
        return wait_for(
            lambda: [message for message in self[start:] if matches(message)],
            f"a matching message on {self.topic}",
            timeout_s,
        )[0]


class Graph:
    """The `ros` fixture. `node` is an rclpy node that spins in the background."""

    def __init__(self, folder):
        self._folder = folder
        self._children = []
        self._closing = threading.Event()

    def start(self, name, namespace="", files=(), remap=None, **parameters):
        """Start `narcp node NAME` with these parameters, and return its `Child`."""
        return self.run(node_command(name, parameters, namespace, files, remap), name)

    def run(self, command, name="process", **options):
        """Start any command. Its output is printed with the report of a failed test."""
        log = self._folder / f"{len(self._children)}-{name}.log"
        self._children.append(Child([str(word) for word in command], log, **options))
        return self._children[-1]

    @functools.cached_property
    def node(self):
        import rclpy
        from rclpy.executors import SingleThreadedExecutor
        from rclpy.signals import SignalHandlerOptions

        context = rclpy.Context()
        rclpy.init(args=[], context=context, signal_handler_options=SignalHandlerOptions.NO)
        node = rclpy.create_node("test", context=context)
        self._executor = SingleThreadedExecutor(context=context)
        self._executor.add_node(node)
        self._spinner = threading.Thread(target=self._spin, daemon=True)
        self._spinner.start()
        return node

    def _spin(self):
        while not self._closing.is_set():
            self._executor.spin_once(timeout_sec=0.05)

    def listen(self, kind, topic, qos=None):
        """An `Inbox`. The default QoS is best-effort, which hears any publisher."""
        from rclpy.qos import QoSProfile, ReliabilityPolicy

        inbox = Inbox(topic)
        qos = qos or QoSProfile(depth=1000, reliability=ReliabilityPolicy.BEST_EFFORT)
        self.node.create_subscription(kind, topic, inbox.append, qos)
        return inbox

    def publisher(self, kind, topic, qos=10):
        return self.node.create_publisher(kind, topic, qos)

    def repeat(self, action, rate_hz):
        """Call `action()` in the background. The timer has `cancel()` and `reset()`."""
        return self.node.create_timer(1 / rate_hz, action)

    def call(self, kind, service, **fields):
        """Call a service and return its response."""
        client = self.node.create_client(kind, service)
        wait_for(client.service_is_ready, f"the service {service}")
        future = client.call_async(kind.Request(**fields))
        wait_for(future.done, f"an answer from {service}")
        return future.result()

    def close(self):
        for child in reversed(self._children):
            status = child.stop()
            print(f"--- {child.log.name}, exit status {status}\n{child.output}")
        if "node" in vars(self):
            self._closing.set()
            self._spinner.join()
            self._executor.shutdown()
            self.node.destroy_node()
            self.node.context.shutdown()
