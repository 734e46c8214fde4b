<?xml version="1.0"?>
<!-- A 1 kg quadrotor as one rigid body: x forward, z up. The long box points along the nose. -->
<robot name="quadrotor">
  <link name="base_link">
    <inertial>
      <origin xyz="0 0 0"/>
      <mass value="1.0"/>
      <inertia ixx="0.008" ixy="0" ixz="0" iyy="0.009" iyz="0" izz="0.015"/>
    </inertial>
    <collision>
      <origin xyz="0 0 0"/>
      <geometry><box size="0.44 0.44 0.06"/></geometry>
    </collision>
    <visual>
      <origin xyz="0.06 0 0"/>
      <geometry><box size="0.36 0.1 0.05"/></geometry>
    </visual>
    <visual>
      <origin xyz="0.12 0.12 0.03"/>
      <geometry><cylinder radius="0.1" length="0.01"/></geometry>
    </visual>
    <visual>
      <origin xyz="0.12 -0.12 0.03"/>
      <geometry><cylinder radius="0.1" length="0.01"/></geometry>
    </visual>
    <visual>
      <origin xyz="-0.12 -0.12 0.03"/>
      <geometry><cylinder radius="0.1" length="0.01"/></geometry>
    </visual>
    <visual>
      <origin xyz="-0.12 0.12 0.03"/>
      <geometry><cylinder radius="0.1" length="0.01"/></geometry>
    </visual>
  </link>
</robot>
