# One thing that the camera has confirmed, as it was when it was last seen.

string name                         # such as "person 2"; never given to another in the same run
string kind                         # person, cyclist, motorcycle, car, truck or bus
string colour                       # of a vehicle, or of the upper clothes; empty if not clear
string colour_perhaps               # other colours that it may be, with spaces between them
string lower_colour                 # of the trousers
string lower_colour_perhaps
builtin_interfaces/Time seen
geometry_msgs/Point position        # of its middle
geometry_msgs/Vector3 velocity
float64 uncertainty_m               # the truth is this near to the position, 19 times in 20
float64 reach_m                     # from its middle to its furthest part, on the level
bool lost                           # it is kept clear of, but cannot be followed
