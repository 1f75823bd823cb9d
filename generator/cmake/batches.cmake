# Compiles each line of batches.txt as one file. Most of a file's cost lies in the library headers, which a batch reads
# once. A file that is on no line is compiled alone; .ci/batches.py writes the list.

function(ptxgen_compile_in_batches folder)
  get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
  set_property(TARGET ${targets} PROPERTY UNITY_BUILD ON)
  set_property(TARGET ${targets} PROPERTY UNITY_BUILD_MODE GROUP)

  file(STRINGS ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/batches.txt batches)
  foreach(batch IN LISTS batches)
    string(REPLACE " " ";" files ${batch})
    list(GET files 0 first)
    string(MAKE_C_IDENTIFIER ${first} group)
    list(TRANSFORM files PREPEND ${PROJECT_SOURCE_DIR}/)
    set_source_files_properties(${files} DIRECTORY ${folder} PROPERTIES UNITY_GROUP ${group})
  endforeach()

  get_directory_property(children DIRECTORY ${folder} SUBDIRECTORIES)
  foreach(child IN LISTS children)
    ptxgen_compile_in_batches(${child})
  endforeach()
endfunction()

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/batches.txt)
# g++ takes an included source for a header, whose classes must not hold private types.
add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>)
cmake_language(DEFER CALL ptxgen_compile_in_batches ${PROJECT_SOURCE_DIR})
