# The install rules and the archive. Installed files find each other by relative paths, so the tree can be moved.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/ptxgen)
set(pkgconfig_dir ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
# No loader searches it unasked.
set(simulator_dir ${CMAKE_INSTALL_LIBDIR}/ptxgen/sim)
# Not the top of the build folder, which find_package would take for an installation.
set(staged ${PROJECT_BINARY_DIR}/to_install)

install(TARGETS ${public_targets} EXPORT ptxgen INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY runtime/include/ TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)
if(PTXGEN_GENERATOR)
  install(DIRECTORY generator/include/ TYPE INCLUDE)
  install(TARGETS ptxgen_sim_libcuda LIBRARY DESTINATION ${simulator_dir} NAMELINK_SKIP)
endif()

configure_package_config_file(${CMAKE_CURRENT_LIST_DIR}/ptxgen-config.cmake.in ${staged}/ptxgen-config.cmake
  INSTALL_DESTINATION ${package_dir} PATH_VARS simulator_dir NO_SET_AND_CHECK_MACRO)
write_basic_package_version_file(${staged}/ptxgen-config-version.cmake COMPATIBILITY SameMajorVersion)
install(EXPORT ptxgen NAMESPACE ptxgen:: FILE targets.cmake DESTINATION ${package_dir})
install(FILES ${staged}/ptxgen-config.cmake ${staged}/ptxgen-config-version.cmake
              ${CMAKE_CURRENT_LIST_DIR}/add_kernels.cmake ${CMAKE_CURRENT_LIST_DIR}/driver.cmake
              ${CMAKE_CURRENT_LIST_DIR}/restore_outputs.cmake
        DESTINATION ${package_dir})

file(RELATIVE_PATH libdir_to_includedir ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
set(private_libraries ${cxx_runtime} ${CMAKE_DL_LIBS})
list(TRANSFORM private_libraries PREPEND -l REGEX "^[^/-]")
list(JOIN private_libraries " " private_libraries)
configure_file(${CMAKE_CURRENT_LIST_DIR}/ptxgen_runtime.pc.in ${staged}/ptxgen_runtime.pc @ONLY)
install(FILES ${staged}/ptxgen_runtime.pc DESTINATION ${pkgconfig_dir})

if(PROJECT_IS_TOP_LEVEL)
  string(TOLOWER ptxgen-${PROJECT_VERSION}-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR} CPACK_PACKAGE_FILE_NAME)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_STRIP_FILES ON)
  include(CPack)
endif()
