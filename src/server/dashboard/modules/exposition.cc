#include "server/dashboard/exposition.h"

#include <prometheus/text_serializer.h>

extern "C" void MoulinExposeGauges(const std::vector<moulin::server::dashboard::Gauge>& gauges, std::string& text) {
  std::vector<prometheus::MetricFamily> families;
  for (const auto& gauge : gauges) {
    families.push_back({gauge.name, gauge.help, prometheus::MetricType::Gauge});
    for (const auto& sample : gauge.samples) {
      prometheus::ClientMetric& metric = families.back().metric.emplace_back();
      for (const auto& [name, value] : sample.labels) metric.label.push_back({name, value});
      metric.gauge.value = sample.value;
    }
  }
  text = prometheus::TextSerializer().Serialize(families);
}
