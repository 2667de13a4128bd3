#include "source/files/file_source.h"

#include "common/threads/cancellation.h"
#include "source/files/file_loading.h"
#include "volume/events/event_source.h"

namespace moulin::source {
namespace {

using std::chrono::milliseconds;
using std::chrono::steady_clock;

/// Up to here a listing is one request, as looking at one file is.
constexpr size_t kFilesListedCheaply = 1000;
constexpr size_t kMostEventsInAPass = 2000;

/// Lost events are made up for by listings, which take about a hundredth of the time.
milliseconds TimeBetweenListings(Millis listing) {
  return milliseconds(std::clamp(100 * listing, 10 * kSecond, kHour));
}

class FileFeed final : public connector::ChangeSource {
 public:
  std::vector<load::LoadOutcome> Run(const connector::PipeRun& run) override {
    ran_ = true;
    // Without its events the pipe still lists, so their failure is reported after the run.
    std::exception_ptr failure;
    try {
      Connect(run);
      if (source_) Gather();
    } catch (const Error&) {
      failure = std::current_exception();
      source_.reset();
    }
    const std::vector<volume::Event> events = std::exchange(events_, {});
    const Search search = SearchFor(events, run.asked_for || !source_);
    const Deadline next_listing = std::exchange(next_listing_, {});
    FileRun done = LoadNewFiles(run, search, retries_);
    if (done.listed) few_files_ = done.files_seen <= kFilesListedCheaply;
    // A blocked pipe has much left, and looks at it less eagerly.
    rest_ = milliseconds(done.blocked ? 10 * done.search_time : 0);
    next_listing_ = done.listed ? steady_clock::now() + TimeBetweenListings(done.search_time) : next_listing;
    left_ = std::move(done.left);
    if (failure) std::rethrow_exception(failure);
    if (source_) Acknowledge(events);
    return std::move(done.outcomes);
  }

  void Wait(Deadline due) override {
    const bool waits_for_events = std::exchange(ran_, false) && source_;
    if (!waits_for_events || interval_given_) return connector::ChangeSource::Wait(due);
    const Deadline latest = left_.empty() ? next_listing_ : std::min(due + rest_, next_listing_);
    try {
      while (events_.empty() && steady_clock::now() < latest) {
        events_ = source_->Receive(std::chrono::ceil<milliseconds>(latest - steady_clock::now()).count());
      }
    } catch (const Error&) {
      source_.reset();
      throw;
    }
  }

 private:
  void Connect(const connector::PipeRun& run) {
    table::Transaction transaction(run.lake);
    const auto pipe = connector::FindPipe(transaction, run.pipe);
    const connector::PipeOptions options = pipe ? pipe->Options() : connector::PipeOptions();
    if (!options.by_events) return;
    interval_given_ = options.interval_given;
    const volume::Volume volume = pipe->OpenVolume(transaction);
    if (source_ && volume.location == volume_.location && volume.recursive == volume_.recursive &&
        volume.access == volume_.access) {
      return;
    }
    volume_ = volume;
    next_listing_ = {};
    if (!options.sqs_queue.empty()) {
      source_ = volume::OpenSqsQueue(volume, options.sqs_queue);
    } else if (!options.mns_queue.empty()) {
      source_ = volume::OpenMnsQueue(volume, options.mns_queue);
    } else if (!run.asked_for) {
      source_ = volume::WatchFolder(volume);
    }
  }

  /// Takes the events that are waiting, so that their files share a commit.
  void Gather() {
    const Deadline latest = steady_clock::now() + std::chrono::seconds(2);
    while (events_.size() < kMostEventsInAPass && steady_clock::now() < latest) {
      std::vector<volume::Event> more = source_->Receive(0);
      if (more.empty()) return;
      std::ranges::move(more, std::back_inserter(events_));
    }
  }

  Search SearchFor(const std::vector<volume::Event>& events, bool must_list) const {
    Search search{must_list || few_files_ || steady_clock::now() >= next_listing_, left_};
    for (const volume::Event& event : events) {
      search.list = search.list || event.incomplete;
      for (const std::string& url : event.urls) {
        search.urls.insert(url);
        if (event.whole) {
          search.whole.insert(url);
        } else {
          search.whole.erase(url);
        }
      }
    }
    return search;
  }

  void Acknowledge(std::vector<volume::Event> events) const {
    std::erase_if(events, [&](const volume::Event& event) {
      return std::ranges::any_of(event.urls, [&](const std::string& url) { return left_.contains(url); });
    });
    if (!events.empty()) source_->Acknowledge(events);
  }

  std::unique_ptr<volume::EventSource> source_;
  /// What `source_` tells of.
  volume::Volume volume_;
  std::vector<volume::Event> events_;
  std::set<std::string> left_;
  milliseconds rest_{};
  connector::RetryTimer retries_;
  /// A run that throws leaves this in the past.
  Deadline next_listing_;
  bool few_files_ = false;
  bool interval_given_ = false;
  /// False if the last run fell to another process.
  bool ran_ = false;
};

}  // namespace

std::unique_ptr<connector::ChangeSource> NewFileFeed() { return std::make_unique<FileFeed>(); }

}  // namespace moulin::source
