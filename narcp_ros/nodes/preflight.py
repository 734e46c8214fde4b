"""The checks of `narcp doctor`, made by a bridge before it lets itself be enabled."""

from diagnostic_msgs.msg import DiagnosticStatus

from narcp_ros.nodes.runner import NarcpNode
from narcp_ros.nodes.watcher import Watcher
from narcp_ros.tools.doctor.findings import Finding, read_waivers, waive
from narcp_ros.tools.doctor.readiness import check_readiness
from narcp_ros.tools.doctor.settings import check_settings

POLL_S = 0.1
TARGET_SILENCE_S = 2.0


class Preflight:
    """Call `watcher.poll` every `POLL_S`."""

    def __init__(self, node: NarcpNode) -> None:
        about = "The checks of `narcp doctor` that may fail, each by its name"
        self.waived = read_waivers(node.params.texts("waive", about))
        self.watcher = Watcher(node, decisions=False)
        if self.waived:
            node.get_logger().warning(f"These checks are waived: {', '.join(self.waived)}.")

    def failures(self, vehicles: DiagnosticStatus) -> list[Finding]:
        """`vehicles` is the bridge's own row, which must count even if /diagnostics loses it."""
        self.watcher.poll()
        self.watcher.note(vehicles)
        return [each for each in check_readiness(self.watcher.survey()) if each.result == "fail"]

    def settings_are_unsafe(self) -> bool:
        """Cheap enough to ask in flight. A node that has gone is another fault."""
        settings = self.watcher.settings
        findings = waive(check_settings(settings), self.waived) if settings else []
        return any(each.result == "fail" for each in findings)

    def hears_a_target(self) -> bool:
        return self.watcher.target_silence_s() < TARGET_SILENCE_S
