cmake_minimum_required(VERSION 3.20)
project(autopilot_test_msgs C CXX)

set(uses std_msgs geometry_msgs)
foreach(package ament_cmake rosidl_default_generators ${uses})
  find_package(${package} REQUIRED)
endforeach()

file(GLOB files RELATIVE "${PROJECT_SOURCE_DIR}" msg/*.msg srv/*.srv)
rosidl_generate_interfaces(${PROJECT_NAME} ${files} DEPENDENCIES ${uses})
# The C++ libraries take most of the time, and far less when each is compiled in one piece.
foreach(library c cpp fastrtps_c fastrtps_cpp introspection_cpp)
  if(TARGET ${PROJECT_NAME}__rosidl_typesupport_${library})
    set_target_properties(${PROJECT_NAME}__rosidl_typesupport_${library}
      PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  endif()
endforeach()

# ROS 2's community wheels export include folders that they do not ship.
get_directory_property(targets IMPORTED_TARGETS)
foreach(target IN LISTS targets)
  get_property(exported TARGET ${target} PROPERTY INTERFACE_INCLUDE_DIRECTORIES)
  foreach(folder IN LISTS exported)
    if(IS_ABSOLUTE "${folder}" AND NOT EXISTS "${folder}")
      list(REMOVE_ITEM exported "${folder}")
    endif()
  endforeach()
  set_property(TARGET ${target} PROPERTY INTERFACE_INCLUDE_DIRECTORIES ${exported})
endforeach()

ament_package()
