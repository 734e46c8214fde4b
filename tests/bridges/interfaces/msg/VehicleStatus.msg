uint32 MESSAGE_VERSION = 1
uint8 arming_state
uint8 nav_state
uint8 vehicle_type
uint8 system_id
bool failsafe
