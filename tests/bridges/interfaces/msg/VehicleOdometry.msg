uint32 MESSAGE_VERSION = 0
uint64 timestamp
float32[4] q
float32[3] angular_velocity
