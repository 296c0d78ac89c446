cmake_minimum_required(VERSION 3.20)
project(ground3d_ros)

find_package(ament_cmake REQUIRED)
find_package(ament_cmake_python REQUIRED)
find_package(rosidl_default_generators REQUIRED)
set(message_dependencies builtin_interfaces geometry_msgs sensor_msgs std_msgs)
foreach(dependency IN LISTS message_dependencies)
  find_package(${dependency} REQUIRED)
endforeach()

file(GLOB interfaces RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" CONFIGURE_DEPENDS msg/*.msg srv/*.srv)
rosidl_generate_interfaces(${PROJECT_NAME} ${interfaces} DEPENDENCIES ${message_dependencies})

# The generator exports NumPy's include folder, which CMake refuses when it lies in .venv, inside the source tree.
get_target_property(exported_includes ${PROJECT_NAME}__rosidl_generator_py INTERFACE_INCLUDE_DIRECTORIES)
if(exported_includes)
  list(FILTER exported_includes EXCLUDE REGEX "/numpy/")
  set_target_properties(${PROJECT_NAME}__rosidl_generator_py PROPERTIES INTERFACE_INCLUDE_DIRECTORIES "${exported_includes}")
endif()

# The generator has installed a Python package of this name, so ours goes into it, replacing its __init__.py.
install(DIRECTORY ${PROJECT_NAME}/ DESTINATION "${PYTHON_INSTALL_DIR}/${PROJECT_NAME}" PATTERN "*.pyc" EXCLUDE)

foreach(node perception query replay)
  configure_file(scripts/node.py.in "nodes/${node}" @ONLY
    FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
  install(PROGRAMS "${CMAKE_CURRENT_BINARY_DIR}/nodes/${node}" DESTINATION lib/${PROJECT_NAME})
endforeach()

install(DIRECTORY config launch resource DESTINATION share/${PROJECT_NAME} PATTERN "*.pyc" EXCLUDE)

ament_export_dependencies(rosidl_default_runtime)
ament_package()
