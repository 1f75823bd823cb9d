# cmake -DLIST=file -DOUTPUT=file -P hash_sources.cmake writes, as a C string, a hash of the files that LIST names.
file(READ ${LIST} sources)
string(STRIP "${sources}" sources)
foreach(source IN LISTS sources)
  file(SHA256 ${source} hash)
  string(APPEND hashes ${hash})
endforeach()
string(SHA256 hash ${hashes})
file(WRITE ${OUTPUT} "\"${hash}\"\n")
