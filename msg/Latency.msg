# The timing of one control period. One is published with every command.

std_msgs/Header header     # the stamp of that command

bool decided               # a decision finished in this period; if not, its times below are 0
bool fresh                 # the command is a new decision on a new state of the drone

# Stages of the decision
float64 observe_ms
float64 text_ms
float64 tokens_ms
float64 model_ms
float64 decode_ms
float64 total_ms           # the whole decision, state in to command out

float64 filter_ms          # the safety filter
float64 state_age_ms       # from the stamp of the drone's state behind the command to the command
float64 target_age_ms      # the same for the target's state. Both are 0 in a hover
float64 deadline_ms        # the control period

# Counts since the node started. Over a flight, fresh_share is the rise of fresh_decisions
# divided by the rise of periods.
uint64 periods             # that have passed, missed ones included
uint64 missed_periods      # without a command, because the process was not run in time
uint64 missed_deadlines    # whose command had to go out while the model was still deciding
uint64 fresh_decisions     # periods that were fresh
