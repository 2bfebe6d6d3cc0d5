<?xml version="1.0"?>
<package format="3">
  <name>PACKAGE</name>
  <version>0.0.0</version>
  <description>The few definitions of this package that the tests need.</description>
  <maintainer email="nobody@example.invalid">The ndt-match project</maintainer>
  <license>MIT OR Apache-2.0</license>
  <member_of_group>rosidl_interface_packages</member_of_group>
  <export><build_type>ament_cmake</build_type></export>
</package>
