// What a kernel's code asks of the device and the driver.
#pragma once

#include <map>
#include <string_view>

#include "runtime/model/manifest.hpp"

namespace ptxgen::model {

/// Graphs gained the edges that stand for a dependent launch in CUDA 12.3.
inline constexpr int kProgrammaticEdgesDriver = 12030;

inline constexpr int kWorkspaceAlignment = 16;

/// The first CUDA version whose driver compiles a PTX version: 78 gives 11080.
int cuda_version_for_ptx(int ptx_version);

/// The limit on shared memory belongs to the function, which several steps may share.
std::map<std::string_view, int> shared_bytes_by_entry(const Code& code);

int most_shared_bytes(const Code& code);

}  // namespace ptxgen::model
