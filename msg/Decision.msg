# One decision of a pilot, with all that is needed to replay it exactly and to train on it.
# Axes are turn, climb and speed, in that order. Frames are world ENU; units are SI.
# It is sent while the pilot follows a target. TaskDecision has a fourth axis, and other orders.

std_msgs/Header header   # the time that both states were moved forward to, and their frame
uint64 sequence          # counts the node's decisions from 0: a gap is a lost message
bool reset               # the pilot was reset before this decision: an episode starts here
bool flown               # false if it came too late, or a fault or a newer decision overtook it

# Who decided
string policy
string engine
string view              # joint or composite
string actions           # discrete or continuous
bool sampled             # drawn from the probabilities, not the most likely
uint32 seed

# What the pilot was given: pilot.decide(own, target, standoff_m, dt_s) after reset(colour)
float64[8] own           # position x y z, velocity x y z, yaw, yaw rate
float64[8] target
float64 standoff_m       # under an order, the range that it asks for
float64 dt_s
string colour

# What it measured
float64 standoff_rate_mps
float64 bearing_rad
float64 elevation_rad
float64 gap_m
float64[3] error_rates   # of those three, per second

# What it read and chose. What a pilot lacks, such as the classical pilot's prompts, is empty.
string[] prompts
string[] candidates      # three equally long lists of words, one after the other
float64[] probabilities  # of those words; each axis sums to 1
string[] choices         # the chosen word on each axis
uint8[] indices          # and its place among that axis's candidates
float64[3] action_values # yaw rate, climb, and speed relative to the target
float64[4] command       # velocity x y z and yaw rate, before the safety filter
