# What the camera sees. Published for each picture, and five times a second during a fault.

std_msgs/Header header              # the picture's stamp, and the odometry's frame
SeenTrack[] tracks
string fault                        # its cause and its fix; empty if the camera is sound
uint64 run                          # changes when the node starts again, and its names with it
float64 view_top_rad                # the picture's edges, below a level drone's horizon
float64 view_bottom_rad
float64 view_range_m                # at which a person is still found; 0 while the view is unknown
