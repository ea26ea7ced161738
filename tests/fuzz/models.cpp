#include "glassine/checkpoint.h"
#include "glassine/dataset.h"
#include "glassine/memory.h"
#include "glassine/onnx.h"
#include "glassine/ops.h"
#include "readers.h"

namespace glassine::fuzz {

void read_checkpoint(const std::filesystem::path& file) {
  checkpoint::LoadOptions options;
  if (std::filesystem::file_size(file) % 4 == 0)
    options.wants = [](const std::string& name) { return name.size() % 2 == 0; };
  checkpoint::load(file, options);
}

void read_images(const std::filesystem::path& file) { dataset::read_idx(file); }

// It also runs the graph, since most attributes are read only then.
void read_graph(const std::filesystem::path& file) {
  constexpr size_t kBytes = size_t{8} << 20;  // A graph may rightly ask for much, which would only take time.
  [[maybe_unused]] static const bool is_capped = (runtime::set_memory({kBytes, kBytes, kBytes}), true);
  onnx::Document(file).save(file.parent_path() / "copy.onnx");
  const onnx::Graph graph(file);
  Tensors inputs;
  for (const onnx::Port& port : graph.inputs()) {
    Shape shape;
    for (const onnx::Size& size : port.sizes) shape.push_back(size.is_dynamic() ? 8 : size.value);
    inputs.push_back(zeros(shape, port.dtype));
  }
  graph(inputs);
}

}  // namespace glassine::fuzz
