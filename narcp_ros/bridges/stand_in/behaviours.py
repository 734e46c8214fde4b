"""How the two firmwares differ, as documented and as seen in their own simulators."""

from dataclasses import dataclass

HEARTBEAT, ATTITUDE, LOCAL_POSITION, GLOBAL_POSITION, GOAL, HOME_POSITION = 0, 30, 32, 33, 87, 242
SIM_STATE, HIL_STATE, EKF_STATUS, ESTIMATOR_STATUS = 108, 115, 193, 230
SYS_STATUS, LANDED_STATE = 1, 245
COMMON = (
    *(HEARTBEAT, ATTITUDE, LOCAL_POSITION, GLOBAL_POSITION),
    *(GOAL, HOME_POSITION, LANDED_STATE, SYS_STATUS),
)


@dataclass(frozen=True)
class Behaviour:
    autopilot: int
    external_mode: int
    piloted_mode: int
    hold_mode: int
    land_mode: int
    touch_down_mps: float  # its speed over the last metres of a landing
    takes_off_on_a_climb: bool  # in the external mode
    needs_stream: bool  # to enter the external mode, and to stay in it
    world_frames: tuple[int, ...]
    heading_frames: tuple[int, ...]
    messages: tuple[int, ...]  # that it can send
    intervals_s: dict[int, float]  # of those that it sends unasked
    parameters: dict[str, float]  # the defaults; an int is a whole number to the firmware
    timeout_parameter: str  # for how long the last setpoint is flown
    gps_parameter: str  # 0 takes the GPS away
    dead_reckoning_s: float  # then the estimator vouches for this much longer
    flags_without_gps: int
    signs: bool


BEHAVIOURS = {
    "px4": Behaviour(
        autopilot=12,
        external_mode=0x00060000,  # Offboard
        piloted_mode=0x00030000,  # Position
        hold_mode=0x03040000,
        land_mode=0x06040000,
        touch_down_mps=0.7,
        takes_off_on_a_climb=True,
        needs_stream=True,
        world_frames=(1,),
        heading_frames=(8,),
        messages=(*COMMON, HIL_STATE, ESTIMATOR_STATUS),
        intervals_s={
            HEARTBEAT: 1.0,
            ATTITUDE: 0.1,
            GLOBAL_POSITION: 0.2,
            ESTIMATOR_STATUS: 1.0,
            HOME_POSITION: 2.0,
            LANDED_STATE: 1.0,
        },
        parameters={
            "COM_OF_LOSS_T": 1.0,
            "COM_OBL_RC_ACT": 0,
            "COM_RC_OVERRIDE": 1,
            "COM_RC_IN_MODE": 3,
            "GF_MAX_HOR_DIST": 0.0,
            "GF_ACTION": 2,
            "MAV_0_RATE": 1200,
            "SIM_GPS_USED": 10,
        },
        timeout_parameter="COM_OF_LOSS_T",
        gps_parameter="SIM_GPS_USED",
        dead_reckoning_s=5.3,
        flags_without_gps=0x025,
        signs=False,
    ),
    "ardupilot": Behaviour(
        autopilot=3,
        external_mode=4,  # Guided
        piloted_mode=5,  # Loiter
        hold_mode=17,  # Brake
        land_mode=9,
        touch_down_mps=0.5,
        takes_off_on_a_climb=False,
        needs_stream=False,
        world_frames=(1, 7),
        heading_frames=(8, 9),
        messages=(*COMMON, SIM_STATE, EKF_STATUS),
        intervals_s={HEARTBEAT: 1.0},
        parameters={
            "GUID_TIMEOUT": 3.0,
            "FENCE_ENABLE": 0,
            "FENCE_TYPE": 7,
            "FENCE_RADIUS": 300.0,
            "FENCE_ACTION": 1,
            "SIM_GPS1_ENABLE": 1,
            "SIM_SPEEDUP": 1,
        },
        timeout_parameter="GUID_TIMEOUT",
        gps_parameter="SIM_GPS1_ENABLE",
        dead_reckoning_s=7.0,
        flags_without_gps=0x0A7,
        signs=True,
    ),
}
