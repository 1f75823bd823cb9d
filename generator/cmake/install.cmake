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
install(FILES runtime/include/ptxgen.h runtime/include/ptxgen.hpp TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)
if(PTXGEN_GENERATOR)
  install(DIRECTORY generator/include/ ir/include/ runtime/include/ptxgen TYPE INCLUDE)
  # In the layout of the source, so that the manual's links hold.
  install(FILES README.md CHANGELOG.md TYPE DOC)
  install(DIRECTORY docs specs generated TYPE DOC REGEX "/(build|target|__pycache__)$" EXCLUDE)
  install(TARGETS ptxgen_sim_libcuda LIBRARY DESTINATION ${simulator_dir} NAMELINK_SKIP)
endif()

configure_package_config_file(${CMAKE_CURRENT_LIST_DIR}/ptxgen-config.cmake.in ${staged}/ptxgen-config.cmake
  INSTALL_DESTINATION ${package_dir} PATH_VARS simulator_dir NO_SET_AND_CHECK_MACRO)
write_basic_package_version_file(${staged}/ptxgen-config-version.cmake COMPATIBILITY SameMajorVersion)
install(EXPORT ptxgen NAMESPACE ptxgen:: FILE targets.cmake DESTINATION ${package_dir})
install(FILES ${staged}/ptxgen-config.cmake ${staged}/ptxgen-config-version.cmake
              ${CMAKE_CURRENT_LIST_DIR}/add_kernels.cmake ${CMAKE_CURRENT_LIST_DIR}/driver.cmake
              ${CMAKE_CURRENT_LIST_DIR}/compare_names.cmake ${CMAKE_CURRENT_LIST_DIR}/restore_outputs.cmake
        DESTINATION ${package_dir})

file(RELATIVE_PATH libdir_to_includedir ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
set(private_libraries ${cxx_runtime} ${CMAKE_DL_LIBS})
list(TRANSFORM private_libraries PREPEND -l REGEX "^[^/-]")
list(JOIN private_libraries " " private_libraries)

# `libraries` are those that every user links.
function(ptxgen_install_pkgconfig name libraries description)
  configure_file(${CMAKE_CURRENT_FUNCTION_LIST_DIR}/library.pc.in ${staged}/${name}.pc @ONLY)
  install(FILES ${staged}/${name}.pc DESTINATION ${pkgconfig_dir})
endfunction()
ptxgen_install_pkgconfig(ptxgen_runtime -lptxgen_runtime "Opens the bundles that ptxgen generates, and launches their kernels")
if(PTXGEN_GENERATOR)
  ptxgen_install_pkgconfig(ptxgen -lptxgen "The ptxgen runtime, with the generator that turns specs into bundles")
  # The shared libptxgen exports only the C API.
  ptxgen_install_pkgconfig(ptxgen_dsl "-lptxgen_dsl -l:libptxgen.a ${private_libraries} -pthread" "Writes GPU kernels in C++20")
endif()

set(binaries $<TARGET_FILE:ptxgen_runtime_shared>)
if(PTXGEN_GENERATOR)
  list(APPEND binaries $<TARGET_FILE:ptxgen> $<TARGET_FILE:libptxgen_shared> $<TARGET_FILE:ptxgen_sim_libcuda>)
endif()
install(CODE "include([[${CMAKE_CURRENT_LIST_DIR}/requirements.cmake]])
              ptxgen_write_requirements([[${staged}/REQUIREMENTS.txt]] [[${CMAKE_READELF}]] [[${binaries}]])")
install(FILES ${staged}/REQUIREMENTS.txt TYPE DOC)

if(PROJECT_IS_TOP_LEVEL)
  string(TOLOWER ptxgen-${PROJECT_VERSION}-${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR} CPACK_PACKAGE_FILE_NAME)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_STRIP_FILES ON)
  include(CPack)
endif()
