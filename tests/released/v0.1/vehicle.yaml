format_version: 1
velocity_lag_s: 0.6
yaw_lag_s: 0.3
max_acceleration_mps2: 5.0
delay_s: 0.2
