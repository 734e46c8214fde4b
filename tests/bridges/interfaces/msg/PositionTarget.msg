std_msgs/Header header
uint8 coordinate_frame
uint16 type_mask
geometry_msgs/Vector3 velocity
float32 yaw
float32 yaw_rate
