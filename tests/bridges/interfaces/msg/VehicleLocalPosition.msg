uint32 MESSAGE_VERSION = 1
uint64 timestamp
bool xy_valid
bool z_valid
bool v_xy_valid
bool v_z_valid
bool xy_global
bool z_global
float32 x
float32 y
float32 z
float32 vx
float32 vy
float32 vz
float32 heading
float32 ref_alt
float64 ref_lat
float64 ref_lon
