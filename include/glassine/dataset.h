// Reading training data.
#pragma once

#include <filesystem>

#include "glassine/tensor.h"

namespace glassine::dataset {

// Reads an IDX file, plain or gzipped: the format of MNIST and Fashion-MNIST.
Tensor read_idx(const std::filesystem::path& path);

}  // namespace glassine::dataset
