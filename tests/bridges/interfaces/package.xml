<?xml version="1.0"?>
<package format="3">
  <name>autopilot_test_msgs</name>
  <version>0.0.0</version>
  <description>The fields of mavros_msgs and px4_msgs that the bridges use, for their tests</description>
  <maintainer email="nobody@example.invalid">narcp_ros</maintainer>
  <license>Apache-2.0</license>
  <member_of_group>rosidl_interface_packages</member_of_group>
</package>
