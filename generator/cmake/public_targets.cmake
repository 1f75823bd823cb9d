# What other projects may use. A subproject and the installed package give the same names.

# Names `target` ptxgen::<name>, and adds it to `public_targets`.
macro(ptxgen_publish target name)
  get_target_property(type ${target} TYPE)
  if(type STREQUAL "EXECUTABLE")
    add_executable(ptxgen::${name} ALIAS ${target})
  else()
    add_library(ptxgen::${name} ALIAS ${target})
  endif()
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name})
  list(APPEND public_targets ${target})
endmacro()

# CMake adds the C++ runtime only in a project that enables C++, so the static libraries name it for the others.
set(cxx_runtime ${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES})
list(REMOVE_ITEM cxx_runtime ${CMAKE_C_IMPLICIT_LINK_LIBRARIES})
list(TRANSFORM cxx_runtime REPLACE ".+" "$<$<LINK_LANGUAGE:C>:\\0>" OUTPUT_VARIABLE cxx_runtime_for_c)

set(public_targets "")
ptxgen_publish(ptxgen_runtime runtime)
ptxgen_publish(ptxgen_runtime_shared runtime_shared)
target_link_libraries(ptxgen_runtime INTERFACE ${cxx_runtime_for_c})

if(PTXGEN_GENERATOR)
  ptxgen_publish(ptxgen ptxgen)
  ptxgen_publish(libptxgen libptxgen)
  ptxgen_publish(libptxgen_shared libptxgen_shared)
  ptxgen_publish(libptxgen_dsl dsl)
  target_link_libraries(libptxgen INTERFACE ${cxx_runtime_for_c})

  # Using this target only has the simulated driver built. Linking the driver itself would put it on the RPATH, and
  # the program would never see a GPU.
  add_library(ptxgen_simulator INTERFACE)
  add_dependencies(ptxgen_simulator ptxgen_sim_libcuda)
  ptxgen_publish(ptxgen_simulator simulator)
endif()
