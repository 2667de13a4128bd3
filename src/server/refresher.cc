#include "server/refresher.h"

#include <condition_variable>
#include <list>
#include <thread>

#include "common/error.h"
#include "common/threads/cancellation.h"
#include "dynamic/graph.h"
#include "dynamic/model/standing.h"
#include "server/background/log.h"
#include "server/background/repeater.h"
#include "sql/dynamic/refresh_session.h"

namespace moulin::server {

class Refresher::State {
 public:
  State(const table::Lake& lake, std::function<optimize::Share()> share) : lake_(lake), share_(std::move(share)) {
    constexpr Millis kLookEvery = 10;
    looker_.emplace("dynamic tables", kLookEvery, [this] { Look(); });
  }

  ~State() {
    looker_.reset();
    for (Run& run : runs_) run.thread.request_stop();
    runs_.clear();
  }

 private:
  /// A table and those upstream of it, on a thread of their own.
  struct Run {
    std::string cluster;
    /// Those that it has yet to bring up to date. Under the mutex, as is the next.
    std::set<ObjectId> open;
    bool has_ended = false;
    std::jthread thread;
  };

  struct Trouble {
    std::string message;
    Millis retry_at = 0;
  };

  /// Starts what is due, and then waits until a refresh ends or it is time to see whether a source has changed.
  void Look() {
    {
      const std::scoped_lock lock(mutex_);
      has_news_ = false;
      // From before the survey, as what ends after that is not in it.
      busy_.clear();
      for (const Run& run : runs_) busy_.insert(run.open.begin(), run.open.end());
      runs_.remove_if([](const Run& run) { return run.has_ended; });
    }
    Survey();
    const std::vector<const dynamic::Standing*> due = Due();
    for (const dynamic::Standing* standing : due) {
      const auto reads_it = [&](const dynamic::Standing* other) {
        return other->upstream.contains(standing->table.record.id);
      };
      if (std::ranges::none_of(due, reads_it)) Start(*standing);
    }
    std::unique_lock lock(mutex_);
    news_.wait_for(lock, CancelToken(), std::chrono::milliseconds(standings_.empty() ? 250 : 40),
                   [&] { return has_news_; });
  }

  void Survey() {
    const auto snapshot = lake_.Catalog().Snapshot();
    if (standings_.empty() && snapshot->Objects(catalog::ObjectKind::kDynamicTable).empty()) return;
    catalog::Versions versions = snapshot->AllVersions(true);
    if (versions == surveyed_) return;
    standings_ = dynamic::StandingsOf(lake_, *snapshot);
    surveyed_ = std::move(versions);
  }

  /// The longest behind first.
  std::vector<const dynamic::Standing*> Due() {
    const optimize::Share share = share_();
    const Millis now = lake_.Now();
    const std::scoped_lock lock(mutex_);
    std::erase_if(troubles_, [&](const auto& trouble) { return !standings_.contains(trouble.first); });
    std::vector<const dynamic::Standing*> due;
    for (const auto& [id, standing] : standings_) {
      const bool rests =
          troubles_.contains(id) && now < troubles_.at(id).retry_at && troubles_.at(id).retry_at <= now + kMinute;
      if (!rests && !busy_.contains(id) && standing.IsDueAt(now) && share.Owns(id, standing.table.declared.cluster)) {
        due.push_back(&standing);
      }
    }
    std::ranges::sort(due, {}, &dynamic::Standing::behind_since);
    return due;
  }

  void Start(const dynamic::Standing& standing) {
    constexpr int kLeastRefreshesAtOnce = 4;
    const std::string& cluster = standing.table.declared.cluster;
    if (std::ranges::count(runs_, cluster, &Run::cluster) >= std::max(kLeastRefreshesAtOnce, lake_.Engine().Threads()))
      return;
    Run& run = runs_.emplace_back(cluster, standing.upstream);
    run.open.insert(standing.table.record.id);
    run.thread = std::jthread([this, &run, record = standing.table.record](const std::stop_token& stop) {
      const CancelScope scope(stop);
      Refresh(run, record);
    });
  }

  void Refresh(Run& run, const catalog::ObjectRecord& target) {
    const auto on_current = [&](const dynamic::DynamicTable& table,
                                const std::optional<dynamic::RefreshRecord>& refresh) {
      if (refresh && !table.progress.error.empty())
        Log(Severity::kInfo, Formatted("dynamic table {}: current again", table.Name()));
      const std::scoped_lock lock(mutex_);
      run.open.erase(table.record.id);
    };
    const Millis start = lake_.Now();
    std::string failure;
    try {
      dynamic::Refresh(lake_, sql::OpenRefreshSession, {.table = target.id, .on_current = on_current});
    } catch (const CancelledError&) {
      // The server is stopping.
    } catch (const std::exception& error) {
      failure = columnar::MessageOf(error);
    }
    const std::scoped_lock lock(mutex_);
    if (failure.empty()) {
      troubles_.erase(target.id);
    } else {
      Trouble& trouble = troubles_[target.id];
      // It may fail for days, so it takes a tenth of the time, unless that would keep it waiting long once it is
      // mended.
      trouble.retry_at = lake_.Now() + std::clamp(10 * (lake_.Now() - start), kSecond, kMinute);
      if (std::exchange(trouble.message, failure) != failure) {
        Log(Severity::kError, Formatted("dynamic table {}: {}", target.name.ToString(), failure));
      }
    }
    run.open.clear();
    run.has_ended = has_news_ = true;
    news_.notify_one();
  }

  const table::Lake& lake_;
  std::function<optimize::Share()> share_;

  // For the thread that looks.
  catalog::Versions surveyed_;
  dynamic::Standings standings_;
  std::set<ObjectId> busy_;

  std::mutex mutex_;
  std::condition_variable_any news_;
  bool has_news_ = false;
  std::map<ObjectId, Trouble> troubles_;
  std::list<Run> runs_;
  std::optional<Repeater> looker_;
};

Refresher::Refresher(const table::Lake& lake, std::function<optimize::Share()> share)
    : state_(std::make_unique<State>(lake, std::move(share))) {}

Refresher::~Refresher() = default;

}  // namespace moulin::server
