// What reading, writing and editing a model's files share.
#pragma once

#include <protozero/pbf_reader.hpp>

#include "glassine/checkpoint.h"
#include "runtime/onnx/fields.h"
#include "runtime/onnx/model.h"

namespace glassine::onnx {

using Path = std::filesystem::path;
using Reader = checkpoint::FileSystem::Reader;
using Writer = checkpoint::FileSystem::Writer;

// Calls `parse` with the file's content. Whatever it throws becomes an error of `kind` that names the file.
void parse_file(const Path& path, ErrorKind kind, const std::function<void(const std::string&)>& parse);

// Calls `write`, whose failures then name the model.
void write_files(const Path& path, const std::function<void()>& write);

// The file that a model calls `location`. It must lie in the model's folder or below, links followed.
Path data_file(const Path& model, const std::string& location);

// Copies fields 1 and 2 of a StringStringEntryProto.
void read_entry(protozero::pbf_reader entry, Metadata& entries);
std::string entry_field(uint32_t field, const std::string& key, const std::string& value);

}  // namespace glassine::onnx
