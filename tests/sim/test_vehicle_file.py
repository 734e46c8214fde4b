"""Vehicle files as people type them."""

import pytest

from narcp_ros import NarcpError
from narcp_ros.core.vehicle_file import read_vehicle


@pytest.mark.parametrize("ten", ["10", "010", "010.0", "1e1", "1.0e+1", "'10'", "0xA"])
def test_spellings_of_a_number(tmp_path, ten):
    (tmp_path / "v.yaml").write_text(f"Max_Acceleration_mps2: {ten}\n")
    assert read_vehicle(tmp_path / "v.yaml").max_acceleration_mps2 == 10


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("delay_s: yes", "delay_s is 'yes'.*number"),
        ("delay_s: true", "delay_s is wrong: it needs a number"),
        ("delay_s: 0.1\nDelay_s: 0.3", "delay_s is given twice"),
        ("delay_s: 0:01", "delay_s is '0:01'"),
        ("delay_s: 0:00.2", "delay_s is '0:00.2'"),
        ("delay_s: 0,2", "delay_s is '0,2'"),
        ("delay_s: !!bool x", "not valid YAML"),
    ],
)
def test_doubtful_value_is_refused(tmp_path, text, cause):
    (tmp_path / "v.yaml").write_text(text)
    with pytest.raises(NarcpError, match=rf"v\.yaml.*{cause}"):
        read_vehicle(tmp_path / "v.yaml")
