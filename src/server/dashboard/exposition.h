#pragma once

#include <string>
#include <utility>
#include <vector>

namespace moulin::server::dashboard {

struct Sample {
  std::vector<std::pair<std::string, std::string>> labels;
  double value = 0;
};

struct Gauge {
  std::string name;
  std::string help;
  std::vector<Sample> samples;
};

}  // namespace moulin::server::dashboard

/// Sets `text` to the gauges in Prometheus's text format.
extern "C" void MoulinExposeGauges(const std::vector<moulin::server::dashboard::Gauge>& gauges, std::string& text);
