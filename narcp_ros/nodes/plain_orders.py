"""narcp/give_order for a side that has no generated types, as after `pip install`.

AddDiagnostics is the standard service that takes a text and returns one. Here both are JSON.
"""

import json
from types import SimpleNamespace
from typing import Any

from diagnostic_msgs.srv import AddDiagnostics
from rclpy.node import Node

from narcp_ros.orders.order import OrderRefused

SERVICE, PlainOrder = "narcp/give_order_json", AddDiagnostics


def words_in(request: Any) -> tuple[str, bool]:
    """The words, and whether they are only to be checked."""
    try:
        match json.loads(request.load_namespace):
            case {"words": str(words), "check_only": bool(check_only)}:
                return words, check_only
    except (ValueError, RecursionError):
        pass
    raise OrderRefused('Send JSON such as {"words": "stop", "check_only": false}.')


class PlainOrderClient:
    """Its calls end as those of a client of GiveOrder do."""

    srv_type = SimpleNamespace(Request=dict)

    def __init__(self, node: Node) -> None:
        self._client = client = node.create_client(PlainOrder, SERVICE)
        self.wait_for_service, self.service_is_ready = (
            client.wait_for_service,
            client.service_is_ready,
        )

    def call_async(self, request: dict[str, Any]) -> Any:
        call: Any = self._client.call_async(PlainOrder.Request(load_namespace=json.dumps(request)))
        return SimpleNamespace(
            done=call.done, result=lambda: SimpleNamespace(**json.loads(call.result().message))
        )
