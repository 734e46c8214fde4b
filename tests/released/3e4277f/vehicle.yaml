format_version: 2
velocity_lag_s: 0.5032
yaw_lag_s: 0.25
max_acceleration_mps2: 2.4942
delay_s: 0.1
vertical_lag_s: 0.1982
max_vertical_acceleration_mps2: 0.9996
max_jerk_mps3: 4.9861
