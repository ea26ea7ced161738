// Changes that keep a file's syntax, which random bytes would seldom get past, and make its content absurd.
#pragma once

#include <random>
#include <string>

namespace glassine::fuzz {

using Random = std::mt19937_64;

void mutate_text(std::string& bytes, Random& random);
void mutate_protobuf(std::string& bytes, Random& random);
void mutate_database(std::string& bytes, Random& random);
void mutate_safetensors(std::string& bytes, Random& random);

}  // namespace glassine::fuzz
