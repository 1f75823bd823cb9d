# ptxgen_add_kernels(<target> [SPECS <file>...] [PROGRAMS <target>...] [TARGETS <sm_..>...] [BUNDLES_ONLY] [CUBINS])
#
# Makes <target> a library of the kernels of the specs, and of the programs that use the DSL. Its users include
# <name>/<name>.h for each of those, and its property PTXGEN_BUNDLES_DIR names the folder of the bundles.
# With BUNDLES_ONLY it has no code, and needs no cuda.h.
# CUBINS adds machine code, for which the build needs ptxas on its PATH.

# Functions keep the policies of their definition, whatever their caller's are.
cmake_policy(VERSION 3.25)
include(${CMAKE_CURRENT_LIST_DIR}/driver.cmake)

set(PTXGEN_HOST_TOOL "" CACHE FILEPATH "A ptxgen program for ptxgen_add_kernels to run in place of ptxgen::ptxgen")

function(_ptxgen_choose_tool result)
  set(remedy "Pass -DPTXGEN_HOST_TOOL=<prefix>/bin/ptxgen, naming a ptxgen that runs on this machine.")
  if(PTXGEN_HOST_TOOL)
    if(NOT IS_ABSOLUTE "${PTXGEN_HOST_TOOL}" OR NOT EXISTS "${PTXGEN_HOST_TOOL}" OR IS_DIRECTORY "${PTXGEN_HOST_TOOL}")
      message(FATAL_ERROR "ptxgen_add_kernels: '${PTXGEN_HOST_TOOL}' is not the full path of a program. ${remedy}")
    endif()
    set(${result} ${PTXGEN_HOST_TOOL} PARENT_SCOPE)
  elseif(CMAKE_CROSSCOMPILING)
    message(FATAL_ERROR "ptxgen_add_kernels: a cross build cannot run its own ptxgen. ${remedy}")
  elseif(NOT TARGET ptxgen::ptxgen)
    message(FATAL_ERROR "ptxgen_add_kernels: this ptxgen has only the runtime (PTXGEN_GENERATOR is off). ${remedy}")
  else()
    get_target_property(imported ptxgen::ptxgen IMPORTED)
    set(tool $<TARGET_FILE:ptxgen::ptxgen>)
    if(imported)
      get_target_property(tool ptxgen::ptxgen LOCATION)
    endif()
    set(${result} ${tool} PARENT_SCOPE)
  endif()
endfunction()

# Gives the files whose change calls for generating a spec again.
function(_ptxgen_spec_inputs result tool spec record)
  # A ptxgen from an archive keeps its old time stamp, so configuring compares its contents too.
  set(hash "built here")
  if(EXISTS ${tool})
    file(SHA256 ${tool} hash)
  endif()
  # The glob configures again when the tuning file comes or goes.
  cmake_path(REPLACE_EXTENSION spec LAST_ONLY .tuning.json OUTPUT_VARIABLE tuning)
  string(REGEX REPLACE "[[*?]" "[\\0]" pattern "${tuning}")
  file(GLOB tuning CONFIGURE_DEPENDS "${pattern}")
  list(LENGTH tuning tuning_files)
  file(CONFIGURE OUTPUT ${record}.tool CONTENT "${hash} ${tuning_files}\n")
  set(${result} ${spec} ${tuning} ${tool} ${record}.tool PARENT_SCOPE)
endfunction()

# Adds the two rules of one bundle, whose ends are <record>.outputs and <record>.complete.
#
# ptxgen leaves unchanged files alone, so that nothing is recompiled. They are therefore only byproducts of the first
# rule, which Make would otherwise run for ever. The second brings back deleted files: Make does not miss a byproduct,
# and the names of the PTX files are unknown until ptxgen has read the spec.
function(_ptxgen_add_rules generate inputs name byproducts record)
  add_custom_command(OUTPUT ${record}.outputs BYPRODUCTS ${byproducts}
    DEPENDS ${inputs}
    COMMAND ${generate}
    COMMAND ${generate} --list-outputs > ${record}.outputs
    COMMENT "Generating kernels from ${name}" VERBATIM)

  if(CMAKE_GENERATOR MATCHES "Ninja")
    set(trigger DEPFILE ${record}.d)
    set(comment "Checking the files from ${name}")
  else()
    # CMake's Makefiles never forget a file that a depfile once named, so there every build checks, silently.
    add_custom_command(OUTPUT ${record}.always COMMENT "")
    set_source_files_properties(${record}.always PROPERTIES SYMBOLIC ON)
    set(trigger DEPENDS ${record}.always)
    set(comment "")
  endif()
  add_custom_command(OUTPUT ${record}.complete DEPENDS ${record}.outputs ${trigger}
    COMMAND ${CMAKE_COMMAND} -DRECORD=${record} "-DGENERATE=${generate}"
            -P ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/restore_outputs.cmake
    COMMENT "${comment}" VERBATIM)
endfunction()

# Adds to `target` the bundle `stem`, which the command `generate` writes. It shares the variables of its caller.
function(_ptxgen_add_bundle target stem generate inputs name)
  if(stem IN_LIST stems)
    message(FATAL_ERROR "ptxgen_add_kernels: two specs or programs of ${target} are named '${stem}'. Rename one.")
  endif()
  set(bundle ${bundles}/${stem})
  set(byproducts ${bundle}/manifest.json)
  if(NOT arg_BUNDLES_ONLY)
    list(APPEND byproducts ${bundle}/${stem}.h ${bundle}/${stem}.c)
    _ptxgen_add_c_source(${target} ${bundle}/${stem}.c)
  endif()
  _ptxgen_add_rules("${generate};${flags}" "${inputs}" ${name} "${byproducts}" ${records}/${stem})
  set(stems ${stems} ${stem} PARENT_SCOPE)
  set(ends ${ends} ${records}/${stem}.complete PARENT_SCOPE)
endfunction()

function(ptxgen_add_kernels target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "BUNDLES_ONLY;CUBINS" "" "SPECS;PROGRAMS;TARGETS")
  if(NOT (arg_SPECS OR arg_PROGRAMS) OR DEFINED arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "usage: ptxgen_add_kernels(<target> [SPECS <file>...] [PROGRAMS <target>...] [TARGETS <sm_..>...] [BUNDLES_ONLY] [CUBINS])")
  endif()
  if(arg_SPECS)
    _ptxgen_choose_tool(tool)
  endif()

  set(bundles ${CMAKE_CURRENT_BINARY_DIR}/${target}_bundles)
  set(records ${CMAKE_CURRENT_BINARY_DIR}/CMakeFiles/${target}_generate.dir)
  list(TRANSFORM arg_TARGETS PREPEND "--target;" OUTPUT_VARIABLE flags)
  list(APPEND flags -o ${bundles})
  if(arg_CUBINS)
    list(APPEND flags --emit cubin)
  endif()
  if(arg_BUNDLES_ONLY)
    add_library(${target} INTERFACE)
  else()
    list(APPEND flags --emit c)
    _ptxgen_add_driver()
    add_library(${target} STATIC)
    target_link_libraries(${target} PUBLIC $<BUILD_INTERFACE:ptxgen::driver>)
    # Not each bundle's own folder, from which math.json's header would hide <math.h>.
    target_include_directories(${target} PUBLIC $<BUILD_INTERFACE:${bundles}>)
    # Every source has the same static helpers, so no two can share a unity file.
    set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON UNITY_BUILD OFF C_STANDARD 99)
  endif()

  set(stems "")
  set(ends "")
  foreach(spec IN LISTS arg_SPECS)
    cmake_path(ABSOLUTE_PATH spec NORMALIZE)
    cmake_path(GET spec STEM LAST_ONLY stem)
    cmake_path(GET spec FILENAME name)
    _ptxgen_spec_inputs(inputs ${tool} ${spec} ${records}/${stem})
    _ptxgen_add_bundle(${target} ${stem} "${tool};generate;${spec}" "${inputs}" ${name})
  endforeach()
  foreach(program IN LISTS arg_PROGRAMS)
    if(NOT TARGET ${program})
      message(FATAL_ERROR "ptxgen_add_kernels: '${program}' is no target. Add the program before this call.")
    endif()
    string(REGEX REPLACE ".*::" "" stem ${program})
    _ptxgen_add_bundle(${target} ${stem} "$<TARGET_FILE:${program}>;--name;${stem}" ${program} ${program})
  endforeach()

  # Each bundle is generated alone, and a linker would silently take one of two functions with the same name.
  list(LENGTH stems count)
  if(count GREATER 1 AND NOT arg_BUNDLES_ONLY)
    list(TRANSFORM ends REPLACE "complete$" outputs OUTPUT_VARIABLE generated)
    add_custom_command(OUTPUT ${records}/names DEPENDS ${generated}
      COMMAND ${CMAKE_COMMAND} -DBUNDLES=${bundles} "-DSTEMS=${stems}" -P ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/compare_names.cmake
      COMMAND ${CMAKE_COMMAND} -E touch ${records}/names
      COMMENT "Comparing the kernels' names" VERBATIM)
    list(APPEND ends ${records}/names)
  endif()

  # A target of its own, so that Make looks at the sources' times only when ptxgen is done.
  add_custom_target(${target}_generate ALL DEPENDS ${ends})
  set_target_properties(${target}_generate PROPERTIES ADDITIONAL_CLEAN_FILES ${bundles})
  add_dependencies(${target} ${target}_generate)
  set_target_properties(${target} PROPERTIES PTXGEN_BUNDLES_DIR ${bundles})
endfunction()
