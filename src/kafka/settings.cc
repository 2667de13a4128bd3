#include "kafka/settings.h"

#include <librdkafka/rdkafka.h>

#include <algorithm>
#include <array>

#include "common/error.h"
#include "common/text/secrets.h"
#include "common/text/text.h"
#include "volume/connection.h"

namespace moulin::kafka {
namespace {

constexpr std::string_view kProtocol = "security.protocol";
constexpr std::string_view kMechanism = "sasl.mechanism";
constexpr std::string_view kUser = "sasl.username";
constexpr std::string_view kPassword = "sasl.password";
constexpr std::string_view kJaas = "sasl.jaas.config";

/// Only these are taken, as some of librdkafka's other settings load code, run commands or undo our guarantees.
const std::vector<std::string> kAllowed = Split(
    "bootstrap.servers, group.id, auto.offset.reset, client.id, client.rack, client.dns.lookup, "
    "broker.address.family, security.protocol, sasl.mechanism, sasl.username, sasl.password, sasl.jaas.config, "
    "ssl.ca.location, ssl.ca.pem, ssl.certificate.location, ssl.certificate.pem, ssl.key.location, ssl.key.pem, "
    "ssl.key.password, ssl.keystore.location, ssl.keystore.password, ssl.crl.location, ssl.cipher.suites, "
    "ssl.endpoint.identification.algorithm, enable.ssl.certificate.verification, socket.timeout.ms, "
    "socket.keepalive.enable, socket.connection.setup.timeout.ms, socket.send.buffer.bytes, "
    "socket.receive.buffer.bytes, connections.max.idle.ms, metadata.max.age.ms, reconnect.backoff.ms, "
    "reconnect.backoff.max.ms, retry.backoff.ms, request.timeout.ms, fetch.max.bytes, fetch.min.bytes, "
    "max.partition.fetch.bytes, receive.message.max.bytes, check.crcs, isolation.level, message.max.bytes, "
    "compression.type, linger.ms, batch.size, delivery.timeout.ms, enable.idempotence, schema.registry.url, "
    "schema.registry.user, schema.registry.password, schema.registry.ssl.ca.location",
    ',');

/// Usual in consumers' settings, and of no meaning to one that joins no group and keeps its own offsets.
const std::vector<std::string> kIgnored = Split(
    "enable.auto.commit, auto.commit.interval.ms, session.timeout.ms, heartbeat.interval.ms, max.poll.interval.ms, "
    "max.poll.records, fetch.max.wait.ms, partition.assignment.strategy, key.deserializer, value.deserializer",
    ',');

const Properties kOtherNames = {{"metadata.broker.list", "bootstrap.servers"},
                                {"sasl.mechanisms", "sasl.mechanism"},
                                {"username", "sasl.username"},
                                {"password", "sasl.password"},
                                {"compression.codec", "compression.type"},
                                {"max.request.size", "message.max.bytes"},
                                {"fetch.message.max.bytes", "max.partition.fetch.bytes"}};

const std::map<std::string_view, std::vector<std::string>> kChoices = {
    {kProtocol, {"PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"}},
    {kMechanism, {"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"}},
    {kOffsetReset, {"earliest", "latest"}},
    {"isolation.level", {"read_committed"}}};

std::string UsualName(std::string_view given) {
  std::string name = Lower(Trim(given));
  std::ranges::replace(name, '_', '.');
  constexpr std::string_view kPrefix = "kafka.";
  if (name.starts_with(kPrefix)) name.erase(0, kPrefix.size());
  return PropertyOr(kOtherNames, name, name);
}

void CheckName(const std::string& name) {
  if (std::ranges::count(kAllowed, name) > 0) return;
  if (name.starts_with("ssl.truststore.")) {
    throw InputError("{} is for Java's trust stores; give the certificates as PEM, in ssl.ca.location or ssl.ca.pem",
                     name);
  }
  throw InputError("Moulin does not take the Kafka setting {}; docs/reference/kafka.md lists those that it does{}",
                   QuoteString(ValidUtf8(name)), DidYouMean(name, kAllowed));
}

/// Its errors quote nothing, as a URL may hold a password.
void CheckRegistryUrls(const std::string& urls) {
  if (urls.find_first_of("@?#") != std::string::npos) {
    throw InputError(
        "SCHEMA_REGISTRY_URL takes no login or query; give SCHEMA_REGISTRY_USER and SCHEMA_REGISTRY_PASSWORD");
  }
  const std::vector<std::string> all = Split(urls, ',');
  const auto is_http = [](const std::string& url) { return url.starts_with("http://") || url.starts_with("https://"); };
  if (all.empty() || !std::ranges::all_of(all, is_http)) {
    throw InputError("SCHEMA_REGISTRY_URL is like 'https://registry:8081', or several such with commas between");
  }
}

std::string CheckedValue(const std::string& name, const std::string& value) {
  if (value == kHiddenSecret) throw InputError("{} is '{}', as SHOW hides it; give the real value", name, value);
  if (name == kRegistryUrl && !IsReference(value)) CheckRegistryUrls(value);
  if (IsReference(value) || IsSecretName(name) || name.starts_with(kRegistryPrefix)) return value;
  if (const auto choices = kChoices.find(name); choices != kChoices.end()) {
    return ParseChoice(name, value, choices->second);
  }
  // Java's clients turn the check of the broker's name off with an empty value.
  if (name == "ssl.endpoint.identification.algorithm" && value.empty()) return "none";
  std::array<char, 512> problem{};
  rd_kafka_conf_t* trial = rd_kafka_conf_new();
  const auto result = rd_kafka_conf_set(trial, name.c_str(), value.c_str(), problem.data(), problem.size());
  rd_kafka_conf_destroy(trial);
  if (result != RD_KAFKA_CONF_OK) throw InputError("Kafka setting {}: {}", name, Trim(problem.data()));
  return value;
}

/// The `name=value` options of a JAAS entry, whose values may be in quotes, with backslashes for escapes.
Properties JaasOptions(std::string_view text) {
  Properties options;
  for (size_t equals = 0; (equals = text.find('=')) != std::string_view::npos;) {
    const std::string_view before = Trim(text.substr(0, equals));
    std::string& value = options[std::string(before.substr(before.find_last_of(" \t\r\n") + 1))];
    text = Trim(text.substr(equals + 1));
    const bool quoted = text.starts_with('"') || text.starts_with('\'');
    const std::string_view ends = quoted ? text.substr(0, 1) : " \t\r\n;";
    size_t at = quoted ? 1 : 0;
    for (; at < text.size() && ends.find(text[at]) == std::string_view::npos; ++at) {
      if (text[at] == '\\' && at + 1 < text.size()) ++at;
      value += text[at];
    }
    text.remove_prefix(std::min(at + 1, text.size()));
  }
  return options;
}

void SpellOutJaas(Properties& settings) {
  const auto jaas = settings.extract(std::string(kJaas));
  if (!jaas) return;
  const Properties options = JaasOptions(jaas.mapped());
  if (!options.contains("username") || !options.contains("password")) {
    throw InputError(R"({} must have username="..." and password="...")", kJaas);
  }
  settings[std::string(kUser)] = PropertyOr(options, "username");
  settings[std::string(kPassword)] = PropertyOr(options, "password");
}

void CheckSecurity(Properties settings) {
  const std::string protocol = PropertyOr(settings, kProtocol, "PLAINTEXT");
  if (IsReference(protocol) || IsReference(PropertyOr(settings, kJaas))) return;
  SpellOutJaas(settings);
  const bool signs_in = protocol.starts_with("SASL");
  if (signs_in && (!settings.contains(kUser) || !settings.contains(kPassword))) {
    throw InputError("{} {} needs {} and {}", kProtocol, protocol, kUser, kPassword);
  }
  for (const auto& [name, value] : settings) {
    const bool unused = name.starts_with("ssl.") ? !protocol.ends_with("SSL") : name == kPassword && !signs_in;
    if (!unused) continue;
    throw InputError("{} would not be used, as {} is {}; set that to {}", name, kProtocol, protocol,
                     name == kPassword ? "SASL_SSL or SASL_PLAINTEXT" : "SSL or SASL_SSL");
  }
}

}  // namespace

bool IsForClient(std::string_view name) {
  return !name.starts_with(kRegistryPrefix) && name != kGroup && name != kOffsetReset;
}

Properties ClientSettings(const Properties& checked) {
  // Checked again, as a variable can hold anything.
  Properties settings = checked;
  std::erase_if(settings, [](const auto& entry) { return !IsForClient(entry.first); });
  settings = CheckKafkaSettings(volume::WithSecrets(settings));
  SpellOutJaas(settings);
  // librdkafka's default is Kerberos, for which it runs a command.
  settings.emplace(kMechanism, "PLAIN");
  return settings;
}

Properties RegistrySettings(const Properties& checked) {
  Properties settings = volume::WithSecrets(checked);
  try {
    CheckRegistryUrls(PropertyOr(settings, kRegistryUrl));
  } catch (const InputError& error) {
    // The fault is that of this process's environment, and not of any message.
    throw UnavailableError("{}", error.what());
  }
  return settings;
}

Properties CheckKafkaSettings(const Properties& given) {
  Properties settings;
  for (const auto& [spelled, value] : given) {
    const std::string name = UsualName(spelled);
    // Singdata's own keys tune its retries. An outage here is always retried.
    if (name.starts_with("cz.") || std::ranges::count(kIgnored, name) > 0) continue;
    CheckName(name);
    if (!settings.emplace(name, CheckedValue(name, value)).second) {
      throw InputError("the Kafka setting {} is given twice", name);
    }
  }
  if (Trim(PropertyOr(settings, kBrokers)).empty()) {
    throw InputError("Kafka needs its brokers' addresses, such as BOOTSTRAP_SERVERS = 'host1:9092,host2:9092'");
  }
  const auto has = [&](std::string_view name) { return settings.contains(name); };
  if (has(kRegistryUser) != has(kRegistryPassword) || (has(kRegistryUser) && !has(kRegistryUrl))) {
    throw InputError(
        "a schema registry's login needs SCHEMA_REGISTRY_URL, SCHEMA_REGISTRY_USER and SCHEMA_REGISTRY_PASSWORD");
  }
  CheckSecurity(settings);
  return settings;
}

}  // namespace moulin::kafka
