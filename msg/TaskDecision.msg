# One decision on any task but the paper's, with any number of axes and quantities. It holds the
# observation itself, so it can be replayed and trained on whatever the task remembered.

std_msgs/Header header   # as in Decision
uint64 sequence          # a Decision of the same number is the same decision
bool reset
bool flown

# Who decided
string policy
string engine
string view
string actions
bool sampled
uint32 seed
string task
string order             # the read-back of the step being flown; empty with no order
float64 dt_s

# What it measured
string[] columns         # a column of several numbers has its shape after its name: own[8]
float64[] numbers        # of those columns, one after the other
string[] labels          # the columns of text
string[] texts           # and what they held

# What it read and chose. What a pilot lacks is empty.
string[] axes
string[] prompts
string[] candidates      # an equally long list of words for each axis, one after the other
float64[] probabilities  # of those words; each axis sums to 1
string[] choices         # the chosen word on each axis
uint8[] indices          # and its place among that axis's candidates
float64[] action_values  # one for each axis
float64[4] command       # velocity x y z and yaw rate, before the safety filter
