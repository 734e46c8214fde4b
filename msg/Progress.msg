# How far the standing order has come. Published up to ten times a second, and on each change.

uint8 STATE_NO_ORDER=0      # the first target is followed at the stand-off
uint8 STATE_UNDER_WAY=1
uint8 STATE_IN_PLACE=2      # it has reached the place of an order that goes on, such as a follow
uint8 STATE_DONE=3
uint8 STATE_LANDING=4       # over the spot of a `land`, which a bridge now hands to the autopilot
uint8 STATE_DROPPED=5       # someone else has flown, so it holds where it is

uint8 HELD_BY_NOTHING=0
uint8 HELD_BY_LOST_TARGET=1
uint8 HELD_BY_FAULT=2       # narcp/status says which
uint8 HELD_BY_FLOOR=3
uint8 HELD_BY_CEILING=4
uint8 HELD_BY_FENCE=5
uint8 HELD_BY_SEPARATION=6  # from the target that `blocker` names
uint8 HELD_BY_SPEED=7       # the place moves faster than the limits allow
uint8 HELD_BY_CLIMB=8       # or rises faster
uint8 HELD_BY_OTHER_PILOT=9 # the node is disabled, or its commands are not being flown
uint8 HELD_BY_UNKNOWN=10    # it gets no nearer, and no limit explains that
uint8 HELD_BY_STOP_WORD=11  # words with a stop in them are being read
uint8 HELD_BY_OBSTACLE=12   # one blocks the place, or hides the target from it
uint8 HELD_BY_ZONE=13       # the place is in a keep-out zone
uint8 HELD_BY_UNSEEN=14     # it creeps into space that no sensor has covered
uint8 HELD_BY_NO_WAY=15     # it knows of no way to the place, and holds

std_msgs/Header header      # the time of the states, and the place's frame
uint32 order_id             # counts the orders that were put in force; 0 before the first
string order                # the typed order as JSON, with its defaults filled in; empty with none
uint8 step                  # the one being flown, from 0
string verb                 # of that step
string target               # of that step; empty if it needs none
bool has_place              # false until the step has begun, and while its target is lost
geometry_msgs/Point place   # where the step puts the drone
float64 heading_rad         # and the yaw to hold there
bool has_anchor             # whether the place moves with the target
geometry_msgs/Point anchor  # where the target was then taken to be
float64 distance_m          # from the drone to the place
uint8 state
uint8 held_by
string blocker              # the target that is lost, or in the way
