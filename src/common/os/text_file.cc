#include "common/os/text_file.h"

#include <filesystem>
#include <fstream>
#include <sstream>

#include "common/error.h"

namespace moulin {

std::string ReadTextFile(const std::string& path) {
  const std::ifstream file(path, std::ios::binary);
  if (!file || std::filesystem::is_directory(path)) throw InputError("the file {} cannot be read", path);
  std::ostringstream text;
  text << file.rdbuf();
  return text.str();
}

}  // namespace moulin
