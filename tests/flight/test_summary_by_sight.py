"""The figures and the animation of a flight in which the camera names the targets."""

import json

import numpy as np
import pytest
from PIL import Image

from narcp_ros.orders.order import Order
from narcp_ros.recordings.formats.flights import timeline_of, truth_of
from narcp_ros.sim.scenery.makers import wall
from narcp_ros.tools.fly.log import Row
from narcp_ros.tools.fly.scene_plot import VIEW_CORNER, animate
from narcp_ros.tools.fly.scenery_figures import scenery_figures
from narcp_ros.tools.fly.summary import legs_of, summarise

SHOWN, HIDDEN = [8, 5, 1, *[0] * 5], [8, 0, 1, *[0] * 5]
WALL = wall((7, -1), (7, 1), 4, 0.2)
FOLLOWING = {
    "order_id": 1,
    "order": json.dumps(Order("follow", "person 1").filled().to_json()),
    "step": 0,
    "target": "person 1",
    "state": 2,
    "held_by": 0,
    "blocker": "",
    "heading_rad": 0.0,
    "distance_m": 0.0,
    "place": [0, 0, 3],
    "anchor": [8.2, 0, 1],
}


def flight(pursued_first):
    """Of 2 s. The order comes after 1 s, and is for the second target."""
    return [
        Row(
            *(step / 10, step / 10, [0, 0, 3, *[0] * 5], SHOWN, 5.0),
            counts={
                "periods": step,
                "fresh_decisions": step // 2 if pursued_first else max(step - 10, 0),
                "missed_deadlines": 0,
            },
            targets={"Ana": SHOWN, "Ben": HIDDEN},
            stamp_s=step / 10,
            progress=[FOLLOWING | {"stamp_s": step / 10}] * (step > 10),
        )
        for step in range(1, 21)
    ]


def test_the_wait_for_the_first_order_is_not_counted_unless_something_was_flown():
    assert summarise(flight(pursued_first=False))["fresh_share"] == 1
    assert summarise(flight(pursued_first=True))["fresh_share"] == pytest.approx(10 / 19)


def test_sight_is_of_the_one_whom_the_camera_s_name_means():
    rows = [vars(row) for row in flight(False)]
    assert scenery_figures(truth_of(rows), WALL, timeline_of(rows))["in_sight_share"] == 0.5


def test_the_animation_keeps_a_small_red_shirt_beside_the_map(tmp_path):
    grass = np.random.default_rng(0).integers(110, 140, (360, 640, 3), np.uint8)
    grass[170:190, 314:326] = 200, 20, 20
    Image.fromarray(grass).save(tmp_path / "00010.jpg", quality=90)
    rows, gif = flight(False)[8:14], tmp_path / "flight.gif"
    animate(truth_of([vars(row) for row in rows]), legs_of(rows), gif, WALL, tmp_path)
    with Image.open(gif) as shown:
        middle = shown.convert("RGB").getpixel((VIEW_CORNER[0] + 264, VIEW_CORNER[1] + 148))
    assert middle == pytest.approx((200, 20, 20), abs=25)
