cmake_minimum_required(VERSION 3.20)
project(narcp_ros C CXX)

find_package(ament_cmake REQUIRED)
find_package(ament_cmake_python REQUIRED)
find_package(rosidl_default_generators REQUIRED)
set(message_dependencies action_msgs builtin_interfaces geometry_msgs std_msgs)
foreach(dependency IN LISTS message_dependencies)
  find_package(${dependency} REQUIRED)
endforeach()

file(GLOB messages RELATIVE "${PROJECT_SOURCE_DIR}" CONFIGURE_DEPENDS msg/*.msg srv/*.srv action/*.action)
rosidl_generate_interfaces(${PROJECT_NAME} ${messages} DEPENDENCIES ${message_dependencies})

# ROS 2's community wheels export include folders that they do not ship, which CMake refuses.
get_directory_property(imported_targets IMPORTED_TARGETS)
foreach(target IN LISTS imported_targets)
  get_target_property(folders ${target} INTERFACE_INCLUDE_DIRECTORIES)
  if(folders)
    set(kept "")
    foreach(folder IN LISTS folders)
      if(EXISTS "${folder}" OR folder MATCHES "[$]<")
        list(APPEND kept "${folder}")
      endif()
    endforeach()
    set_target_properties(${target} PROPERTIES INTERFACE_INCLUDE_DIRECTORIES "${kept}")
  endif()
endforeach()

# CMake also refuses to export numpy's headers from a .venv inside the source folder.
set(bindings ${PROJECT_NAME}__rosidl_generator_py)
get_target_property(folders ${bindings} INTERFACE_INCLUDE_DIRECTORIES)
if(folders)
  list(TRANSFORM folders REPLACE "^/.+" "$<BUILD_INTERFACE:\\0>")
  set_target_properties(${bindings} PROPERTIES INTERFACE_INCLUDE_DIRECTORIES "${folders}")
endif()

# The generated messages already make a Python package of this name, so ours is installed into
# it by hand. A build inside the checkout, or with --symlink-install, points at the sources
# instead of copying them: a copy would hide every later edit.
ament_get_python_install_dir(python_dir)
set(package_dir "${python_dir}/${PROJECT_NAME}")
cmake_path(IS_PREFIX PROJECT_SOURCE_DIR "${CMAKE_INSTALL_PREFIX}" NORMALIZE inside_checkout)
if(inside_checkout OR AMENT_CMAKE_SYMLINK_INSTALL)
  set(init_file "${PROJECT_BINARY_DIR}/use_checkout.py")
  configure_file(scripts/cmake/use_checkout.py.in "${init_file}" @ONLY)
  # One link for each file: `ros2 launch` does not look inside a linked folder.
  file(GLOB shared RELATIVE "${PROJECT_SOURCE_DIR}" CONFIGURE_DEPENDS launch/*.py config/*)
  install(CODE "
    set(share [[${CMAKE_INSTALL_PREFIX}/share/${PROJECT_NAME}]])
    file(REMOVE_RECURSE \"\${share}/launch\" \"\${share}/config\")
    file(MAKE_DIRECTORY \"\${share}/launch\" \"\${share}/config\")
    foreach(file ${shared})
      file(CREATE_LINK \"${PROJECT_SOURCE_DIR}/\${file}\" \"\${share}/\${file}\" SYMBOLIC)
    endforeach()")
else()
  set(init_file "${PROJECT_SOURCE_DIR}/narcp_ros/__init__.py")
  install(DIRECTORY narcp_ros/ DESTINATION "${package_dir}" PATTERN __pycache__ EXCLUDE)
  install(DIRECTORY config DESTINATION "${package_dir}")
  install(DIRECTORY launch config DESTINATION share/${PROJECT_NAME} PATTERN __pycache__ EXCLUDE)
endif()
# install(FILES) would keep the generated, empty __init__.py if both dated from the same second.
install(CODE "
  set(init \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/${package_dir}/__init__.py\")
  file(REMOVE \"\${init}\")
  configure_file([[${init_file}]] \"\${init}\" COPYONLY)")

# `ros2 run narcp_ros NAME` for each node, and `narcp` itself.
function(install_command name arguments)
  set(script "${PROJECT_BINARY_DIR}/commands/${name}")
  configure_file(scripts/cmake/command.py.in "${script}" @ONLY
    FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
  install(PROGRAMS "${script}" DESTINATION lib/${PROJECT_NAME})
endfunction()

install_command(narcp "")
set(names "${PROJECT_SOURCE_DIR}/narcp_ros/nodes/names.py")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${names}")
execute_process(COMMAND "${Python3_EXECUTABLE}" "${names}" OUTPUT_VARIABLE nodes COMMAND_ERROR_IS_FATAL ANY)
foreach(name IN LISTS nodes)
  install_command(${name} "\"node\", \"${name}\", ")
endforeach()

ament_export_dependencies(rosidl_default_runtime)
ament_package()
