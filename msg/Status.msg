# Who is flying, and why the command is not the policy's. One is published with every command.

uint8 MODE_HOVER=0                  # zero commands because of a fault; resumes by itself
uint8 MODE_POLICY=1
uint8 MODE_FALLBACK=2               # the classical pilot flies in place of the model
uint8 MODE_DISABLED=3               # zero commands until narcp/enable
uint8 MODE_STOPPED=4                # the node's last message

uint8 REASON_NONE=0
uint8 REASON_DISABLED=1
uint8 REASON_SHUTDOWN=2

# Faults
uint8 REASON_STATE_MISSING=10
uint8 REASON_STATE_STALE=11
uint8 REASON_STATE_NOT_FINITE=12
uint8 REASON_BAD_QUATERNION=13
uint8 REASON_FRAME_MISMATCH=14
uint8 REASON_STATE_FROM_FUTURE=15
uint8 REASON_NO_FIX=16
uint8 REASON_STATE_LEAP=17          # a large one lasts until narcp/enable or an order
uint8 REASON_TWO_PUBLISHERS=18
uint8 REASON_CLOCK_PAUSED=20
uint8 REASON_CLOCK_JUMP=21
uint8 REASON_TARGET_TOO_LOW=25
uint8 REASON_TARGET_TOO_FAR=26
uint8 REASON_ON_GROUND=27
uint8 REASON_SENSOR_SILENT=28
uint8 REASON_SENSOR_INVALID=29
uint8 REASON_MODEL_OVERRUN=30
uint8 REASON_MODEL_FAILED=31
uint8 REASON_CAMERA_FAULT=32        # while the target in use is known only by sight

# Overrides by the safety filter, the gravest first
uint8 REASON_COMMAND_NOT_FINITE=40
uint8 REASON_OBSTACLE=49
uint8 REASON_SEPARATION=41
uint8 REASON_FLOOR=42
uint8 REASON_CEILING=43
uint8 REASON_FENCE=44
uint8 REASON_KEEP_OUT=50
uint8 REASON_UNSEEN=51
uint8 REASON_OVERHEAD=45
uint8 REASON_SPEED=46
uint8 REASON_YAW_RATE=47
uint8 REASON_ACCELERATION=48

std_msgs/Header header              # the stamp of that command
uint8 mode
uint8 reason                        # the fault, or else the gravest override
uint8[] overrides                   # every override of this command, as reasons
string detail                       # a fault in words, with its fix
