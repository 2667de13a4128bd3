#include "table/model/settings.h"

#include <bit>
#include <charconv>
#include <functional>

#include "common/error.h"
#include "common/text/text.h"

namespace moulin::table {
namespace {

using Text = std::string_view;
using Setter = std::function<void(Settings&, Text name, Text value)>;

int ParseBuckets(Text name, Text value) {
  const int64_t count = ParseInteger(Trim(value)).value_or(0);
  if (count < 1 || count > kMostBuckets || !std::has_single_bit(static_cast<uint64_t>(count))) {
    throw InputError("{} must be a power of two from 1 to {}, such as 4, 8 or 16, not '{}'", name, kMostBuckets, value);
  }
  return static_cast<int>(count);
}

double ParseRatio(Text name, Text value) {
  double ratio = -1;
  const auto [end, error] = std::from_chars(value.begin(), value.end(), ratio);
  if (end != value.end() || !(ratio >= 0)) throw InputError("{} must be a number such as 0.1, not '{}'", name, value);
  return ratio;
}

int64_t ParseCount(Text name, Text value) { return ParseNumber(name, value, 1); }

template <Millis Unit>
Millis ParseTime(Text name, Text value) {
  return ParseDuration(name, value, Unit);
}

Millis ParseRetention(Text name, Text value) {
  // Days that were taken for milliseconds would expire every row.
  if (Trim(value).find_first_not_of("0123456789.") == Text::npos) {
    throw InputError("{} needs a unit, as in 90d or 12h, and '{}' has none", name, value);
  }
  return ParseDuration(name, value);
}

/// Apache Amoro's scripts turn it off with -1.
Millis ParseInterval(Text name, Text value) {
  return Trim(value) == "-1" || EqualsIgnoreCase(Trim(value), "off") ? 0 : ParseDuration(name, value);
}

template <typename Member, typename Parse>
Setter Sets(Member Settings::* member, const Parse& parse) {
  return [member, read = std::function(parse)](Settings& settings, Text name, Text value) {
    settings.*member = read(name, value);
  };
}

template <typename Parse>
Setter Checks(const Parse& parse) {
  return [read = std::function(parse)](Settings& /*settings*/, Text name, Text value) { read(name, value); };
}

Setter OneOf(const std::vector<std::string>& choices) {
  return Checks([=](Text name, Text value) { ParseChoice(name, value, choices); });
}

const std::map<std::string, Setter, std::less<>>& Setters() {
  const Setter kept = [](Settings& /*settings*/, Text /*name*/, Text /*value*/) {};
  const Setter unsupported = [](Settings& /*settings*/, Text name, Text /*value*/) {
    throw InputError("the property {} is not supported by this version of Moulin; leave it out", name);
  };
  static const auto kSetters = [&] {
    std::map<std::string, Setter, std::less<>> setters = {
        {std::string(kBaseBucketsProperty), Sets(&Settings::base_buckets, ParseBuckets)},
        {"change.file-index.hash-bucket", Sets(&Settings::change_buckets, ParseBuckets)},
        {"ignore-delete", Sets(&Settings::ignore_delete, ParseBool)},
        {"change.data.ttl.minutes", Sets(&Settings::change_ttl, ParseTime<kMinute>)},
        // Of two names for one setting, ours sorts after Iceberg's, and so wins.
        {"history.expire.max-snapshot-age-ms", Sets(&Settings::keep_duration, ParseTime<1>)},
        {"history.expire.min-snapshots-to-keep", Sets(&Settings::keep_min_count, ParseCount)},
        {"snapshot.keep.duration", Sets(&Settings::keep_duration, ParseTime<1>)},
        {"snapshot.keep.max-extension", Sets(&Settings::keep_extension, ParseTime<1>)},
        {"snapshot.keep.min-count", Sets(&Settings::keep_min_count, ParseCount)},
        {"gc.enabled", Sets(&Settings::cleanup_enabled, ParseBool)},
        {"write.metadata.previous-versions-max", Sets(&Settings::previous_metadata_files, ParseCount)},
        {"write.metadata.delete-after-commit.enabled",
         Sets(&Settings::deletes_old_metadata,
              [](Text /*name*/, Text value) { return !EqualsIgnoreCase(Trim(value), "false"); })},
        {"self-optimizing.enabled", Sets(&Settings::optimizing_enabled, ParseBool)},
        {"self-optimizing.target-size", Sets(&Settings::target_size, ParseSize)},
        {"self-optimizing.minor.trigger.file-count", Sets(&Settings::minor_file_count, ParseCount)},
        {"self-optimizing.minor.trigger.interval", Sets(&Settings::minor_interval, ParseTime<1>)},
        {"self-optimizing.major.trigger.duplicate-ratio", Sets(&Settings::major_duplicate_ratio, ParseRatio)},
        {"self-optimizing.auto-index", Sets(&Settings::auto_index, ParseBool)},
        {"self-optimizing.full.trigger.interval", Sets(&Settings::full_interval, ParseInterval)},
        {std::string(kMaxBucketSizeProperty), Checks(ParseSize)},
        {"data-expire.enabled", Sets(&Settings::data_expiry_enabled, ParseBool)},
        {std::string(kRetentionProperty), Sets(&Settings::data_retention, ParseRetention)},
        {std::string(kNumberFormatProperty), OneOf({"TIMESTAMP_MS", "TIMESTAMP_S"})},
        {"self-optimizing.quota", Sets(&Settings::optimizing_quota, ParseRatio)},
        {"self-optimizing.group",
         Sets(&Settings::optimizing_group, [](Text /*name*/, Text value) { return Upper(Trim(value)); })},
        {"clean-orphan-file.enabled", Sets(&Settings::orphans_enabled, ParseBool)},
        {"clean-orphan-file.min-existing-time-minutes", Sets(&Settings::orphan_age, ParseTime<kMinute>)},
        {"rest.max-staleness", Sets(&Settings::rest_staleness, ParseTime<1>)},
        {"binlog.enable", Sets(&Settings::binlog_enabled, ParseBool)},
        {"binlog.format", OneOf({"ROW", "STATEMENT_AND_SNAPSHOT"})},
        {"binlog.ttl_seconds", Sets(&Settings::binlog_ttl, ParseTime<kSecond>)},
        {"binlog.max_extension_seconds", Sets(&Settings::binlog_extension, ParseTime<kSecond>)},
        {"binlog.max_bytes", Sets(&Settings::binlog_max_bytes, ParseSize)},
        {"binlog.max_history_nums", Sets(&Settings::binlog_max_transactions, ParseCount)},
        // Apache Doris's scripts set this. Our binlog always has the old values.
        {"binlog.need_historical_value", Checks(ParseBool)},
        {"format-version", OneOf({"2"})},
        {"write.format.default", OneOf({"parquet"})},
        {"write.delete.format.default", OneOf({"parquet"})},
    };
    for (const Text name : {kBucketKeyProperty, kMergeFunctionProperty, kSequenceProperty, kCommentProperty,
                            kSortOrderProperty, kExpiryFieldProperty}) {
      setters.emplace(name, kept);
    }
    for (const std::string& name : Split(
             "owner, commit.manifest-merge.enabled, commit.manifest.min-count-to-merge, "
             "commit.manifest.target-size-bytes, commit.retry.max-wait-ms, commit.retry.min-wait-ms, "
             "commit.retry.num-retries, commit.retry.total-timeout-ms, compatibility.snapshot-id-inheritance.enabled, "
             "history.expire.max-ref-age-ms, read.parquet.vectorization.batch-size, "
             "read.parquet.vectorization.enabled, read.split.metadata-target-size, read.split.open-file-cost, "
             "read.split.planning-lookback, read.split.target-size, write.delete.distribution-mode, "
             "write.delete.granularity, write.delete.isolation-level, write.delete.mode, "
             "write.delete.target-file-size-bytes, write.distribution-mode, write.merge.distribution-mode, "
             "write.merge.isolation-level, write.merge.mode, write.metadata.compression-codec, "
             "write.metadata.metrics.default, "
             "write.metadata.metrics.max-inferred-column-defaults, write.parquet.bloom-filter-max-bytes, "
             "write.parquet.compression-codec, write.parquet.compression-level, write.parquet.dict-size-bytes, "
             "write.parquet.page-row-limit, write.parquet.page-size-bytes, write.parquet.row-group-size-bytes, "
             "write.spark.fanout.enabled, write.summary.partition-limit, write.target-file-size-bytes, "
             "write.update.distribution-mode, write.update.isolation-level, write.update.mode, write.upsert.enabled, "
             "commit.status-check.max-wait-ms, commit.status-check.min-wait-ms, commit.status-check.num-retries, "
             "commit.status-check.total-timeout-ms, engine.hive.enabled, read.data-planning-mode, "
             "read.delete-planning-mode, read.split.adaptive-size.enabled, write.delete.parquet.compression-codec, "
             "write.delete.parquet.compression-level, write.object-storage.enabled, write.spark.accept-any-schema, "
             "write.spark.advisory-partition-size-bytes, write.wap.enabled",
             ',')) {
      setters.emplace(name, kept);
    }
    for (const Text name : {"write.data.path", "write.metadata.path"}) setters.emplace(name, unsupported);
    return setters;
  }();
  return kSetters;
}

}  // namespace

Settings Settings::From(const Properties& properties) {
  Settings settings;
  for (const auto& [name, value] : properties) {
    if (const auto setter = Setters().find(name); setter != Setters().end()) setter->second(settings, name, value);
  }
  settings.row_binlog =
      settings.binlog_enabled && EqualsIgnoreCase(Trim(PropertyOr(properties, "binlog.format")), "ROW");
  if (!properties.contains("binlog.max_extension_seconds")) settings.binlog_extension = settings.binlog_ttl;
  settings.write = columnar::WriteSettings::From(properties);
  return settings;
}

void CheckCanHonour(std::string_view name, std::string_view value) {
  const auto refuse = [&](std::string_view reason) {
    throw InputError("the property {} cannot be {}, as {}", name, QuoteString(value), reason);
  };
  if (name == "write.wap.enabled" && ParseBool(name, value)) {
    refuse("Moulin publishes each write as it commits; leave it out, and audit in a table of its own");
  }
  if (name.starts_with("write.") && name.ends_with(".isolation-level") &&
      ParseChoice(name, value, {"snapshot", "serializable"}) != "snapshot") {
    refuse("Moulin's commits have snapshot isolation; set it to 'snapshot', or leave it out");
  }
  if (name.starts_with("write.parquet.stats-enabled.column.") && !ParseBool(name, value)) {
    refuse(
        "Moulin writes statistics into every Parquet file; write.metadata.metrics.column.* keeps them out of "
        "manifests");
  }
  // A stored value that cannot be read counts as unset, so a new one is checked here.
  if (name == "write.metadata.delete-after-commit.enabled") ParseBool(name, value);
  if (name == "history.expire.max-ref-age-ms") ParseNumber(name, value, 1);
  if (name.starts_with("encryption.")) refuse("Moulin does not encrypt files; encrypt the disk or the bucket");
}

std::string PropertyName(std::string_view name) {
  const std::string lower = Lower(name);
  for (const Text prefix : {"write.metadata.metrics.column.", "write.parquet.bloom-filter-enabled.column.",
                            "write.parquet.bloom-filter-fpp.column.", "write.parquet.stats-enabled.column."}) {
    if (lower.starts_with(prefix)) return std::string(prefix) + std::string(name.substr(prefix.size()));
  }
  std::vector<std::string> known;
  if (lower.starts_with(kFieldPrefix) && lower.rfind('.') > kFieldPrefix.size()) {
    const Text column = name.substr(kFieldPrefix.size(), name.rfind('.') - kFieldPrefix.size());
    for (const Text suffix : {kSequenceGroupSuffix, kAggregateSuffix}) {
      known.push_back(Formatted("{}{}{}", kFieldPrefix, column, suffix));
    }
  }
  for (const auto& [property, setter] : Setters()) known.push_back(property);
  return KnownName("table property", name, known);
}

}  // namespace moulin::table
