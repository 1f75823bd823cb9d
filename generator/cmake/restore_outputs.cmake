# cmake -DRECORD=<path> -DGENERATE=<command> -P restore_outputs.cmake
#
# Runs the command if a file that <path>.outputs lists is gone. Then writes the depfile <path>.d, by which Ninja notices
# the next loss, and touches <path>.complete.
cmake_minimum_required(VERSION 3.25)

file(STRINGS ${RECORD}.outputs outputs ENCODING UTF-8)
foreach(output IN LISTS outputs)
  if(NOT EXISTS ${output})
    execute_process(COMMAND ${GENERATE} COMMAND_ERROR_IS_FATAL ANY)
    break()
  endif()
endforeach()

set(rule ${RECORD}.complete: ${outputs})
list(TRANSFORM rule REPLACE "[ #]" "\\\\\\0")
list(TRANSFORM rule REPLACE "[$]" "$$")
list(JOIN rule " " rule)
file(WRITE ${RECORD}.d "${rule}\n")
file(TOUCH ${RECORD}.complete)
