#include "common/os/installation.h"

#include <unistd.h>

#include <cstdlib>
#include <string>
#include <vector>

namespace moulin {
namespace {

void SetIfEmpty(const char* variable, const std::string& value) {
  if (FromEnvironment(variable).empty() && !value.empty()) setenv(variable, value.c_str(), 1);
}

std::string FirstReadable(const std::vector<std::string>& paths) {
  for (const std::string& path : paths) {
    if (access(path.c_str(), R_OK) == 0) return path;
  }
  return "";
}

}  // namespace

std::filesystem::path ProgramFolder() {
  std::error_code no_proc;
  return std::filesystem::read_symlink("/proc/self/exe", no_proc).parent_path();
}

std::string FromEnvironment(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr ? value : "";
}

void LocateSystemFiles() {
  const std::string own = ProgramFolder();
  SetIfEmpty("SSL_CERT_FILE", FromEnvironment("CURL_CA_BUNDLE"));
  SetIfEmpty("SSL_CERT_FILE", FirstReadable({"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                                             "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem", own + "/cacert.pem"}));
  // The package's copy comes first, as some systems leave out old names such as US/Pacific, which files still have.
  SetIfEmpty("TZDIR", FirstReadable({own + "/zoneinfo"}));
  SetIfEmpty("TERMINFO_DIRS", "/etc/terminfo:/lib/terminfo:/usr/share/terminfo:");
}

}  // namespace moulin
