from pathlib import Path

import pytest

from narcp_ros import NarcpError
from narcp_ros.tools.fly.log import LogReader, LogWriter, Row
from narcp_ros.tools.fly.summary import summarise

SAMPLE = Path(__file__).parent / "samples" / "flight_v1.jsonl"


def row(time_s, gap_m=0.0, **fields):
    return Row(time_s, 2 * time_s, [0] * 8, [5 + gap_m, *[0] * 7], 5.0, **fields)


def counts(periods, fresh):
    return {"periods": periods, "fresh_decisions": fresh, "missed_deadlines": periods - fresh}


def test_figures_match_a_hand_computation():
    result = summarise(
        [
            row(0.1, 2.0, command_times_s=[0.05], latency_ms=[1], counts=counts(50, 10)),
            row(0.2, 1.0, command_times_s=[0.12], latency_ms=[2]),
            row(0.3, 0.2, latency_ms=[3]),
            row(0.4, 0.0, command_times_s=[0.37], counts=counts(54, 13)),
        ]
    )
    assert (result["general"], result["precise"], result["both_precise"]) == (75, 50, 25)
    assert result["rate_hz"] == pytest.approx(7.5)
    assert result["max_gap_ms"] == pytest.approx(250)
    assert (result["fresh_share"], result["missed_deadlines"]) == (0.75, 1)
    assert result["latency_ms"] == pytest.approx({"p50": 2, "p99": 2.98})
    assert result["real_time_factor"] == 0.5


def test_commands_that_stop_are_a_gap_and_nothing_is_made_up():
    result = summarise([row(0.1, command_times_s=[0.0, 0.1]), row(3.0)])
    assert result["max_gap_ms"] == pytest.approx(2900)
    assert result["fresh_share"] is None
    assert result["latency_ms"] == {"p50": None, "p99": None}


def test_a_growing_log_is_read_by_whole_lines(tmp_path):
    whole, path = SAMPLE.read_bytes(), tmp_path / "flight.jsonl"
    reader = LogReader(path)
    assert reader.update() == []
    path.write_bytes(whole[:-20])
    assert len(reader.update()) == 2
    path.write_bytes(whole)
    assert [each.time_s for each in reader.update()] == pytest.approx([0.1, 0.2, 0.3])


def test_a_log_is_never_overwritten_nor_read_as_another_version(tmp_path):
    path = tmp_path / "flight.jsonl"
    path.write_text('{"format_version": 99}\n')
    with pytest.raises(NarcpError, match="already exists"):
        LogWriter(path)
    with pytest.raises(NarcpError, match="version 1"):
        LogReader(path).update()
