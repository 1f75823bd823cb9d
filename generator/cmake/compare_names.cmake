# cmake -DBUNDLES=<folder> -DSTEMS=<names> -P compare_names.cmake
#
# Fails if the C headers of two bundles have the same include guard, or the same function.
cmake_minimum_required(VERSION 3.25)

foreach(stem IN LISTS STEMS)
  file(READ ${BUNDLES}/${stem}/${stem}.h header)
  string(REGEX MATCHALL "\n(#define PTXGEN_[A-Za-z0-9_]+_H\n|CUresult [A-Za-z0-9_]+_launch[(])" declarations "${header}")
  foreach(declaration IN LISTS declarations)
    string(REGEX REPLACE ".* ([A-Za-z0-9_]+)." "\\1" name "${declaration}")
    if(DEFINED owner_of_${name})
      message(FATAL_ERROR "${owner_of_${name}} and ${stem} would both define ${name} in C; rename one, or a kernel")
    endif()
    set(owner_of_${name} ${stem})
  endforeach()
endforeach()
