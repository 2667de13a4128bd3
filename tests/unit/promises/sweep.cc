#include "promises/sweep.h"

#include "common/format.h"

namespace moulin::testing {
namespace {

constexpr std::string_view kInjected = "an injected fault";
constexpr std::array<std::string_view, 6> kModeNames = {
    "once", "from then on", "applied but failed", "applied, then down", "power cut", "not there"};

class Violation : public Error {
  using Error::Error;
};

bool Looks(const Call& call) { return call.name == "list" || call.name == "stat" || call.name == "open"; }

/// A gate's guard that makes one fault.
struct Injector {
  void operator()(const Call& call, const std::function<void()>& apply) {
    const bool now = fault && calls++ == fault->call;
    if (now) hit = call.side;
    if (fault && fault->mode == Mode::kNotThere) return now && Looks(call) ? void() : apply();
    const bool lasts = hit && fault->mode != Mode::kOnce && fault->mode != Mode::kAppliedButFailed;
    if (!now && !(lasts && (call.side == hit || fault->mode == Mode::kPowerCut))) return apply();
    if (now && (fault->mode == Mode::kAppliedButFailed || fault->mode == Mode::kAppliedThenDown)) apply();
    failed_commit = failed_commit || call.name == "commit";
    throw UnavailableError("cannot {} {}: {}", call.name, call.subject, kInjected);
  }

  std::optional<Fault> fault;
  size_t calls = 0;
  std::optional<Side> hit;
  bool failed_commit = false;
};

void Require(const std::string& difference, std::string_view when) {
  if (!difference.empty()) throw Violation("{}, {}", when, difference);
}

}  // namespace

Sweep::Sweep(Scenario scenario)
    : scenario_(std::move(scenario)), process_(world_, scenario_.threads), random_(scenario_.name.size()) {
  process_.Sql(world_.CreateVolume("inbox") + ";" + world_.CreateVolume("outbox") + ";" + scenario_.setup);
  if (scenario_.prepare) scenario_.prepare(world_, process_);
  // The first commit after a while stores the time too, which would give the first run more calls than the others.
  process_.Lake().Catalog().Commit([](catalog::Writer& /*writer*/) {});
  start_ = world_.Save();
  before_ = Peek();
  process_.Restart();
  process_.gate.Set([&](const Call& call, const auto& apply) {
    calls_.push_back(call);
    apply();
  });
  process_.Sql(scenario_.work);
  process_.gate.Set(nullptr);
  CheckGoal();
  after_ = Ask();
  if (!scenario_.resumable && after_ == before_) throw Violation("the work changes no answer");
}

std::vector<Fault> Sweep::Faults() const {
  std::vector<Fault> faults;
  for (size_t call = 0; call < calls_.size(); ++call) {
    for (const Mode mode : {Mode::kOnce, Mode::kFromThenOn, Mode::kAppliedButFailed, Mode::kPowerCut}) {
      faults.push_back({call, mode});
    }
    if (calls_[call].name == "commit") faults.push_back({call, Mode::kAppliedThenDown});
    if (Looks(calls_[call])) faults.push_back({call, Mode::kNotThere});
  }
  return faults;
}

std::string Sweep::Try(const Fault& fault) {
  // A point goes the same way whichever others are tried.
  random_.seed((fault.call * kModeNames.size()) + static_cast<size_t>(fault.mode));
  const Fault second{random_() % calls_.size(), static_cast<Mode>(random_() % kModeNames.size())};
  world_.Restore(*start_);
  process_.Restart();
  try {
    bool landed = Judge(Work(fault, reached));
    if (!landed || scenario_.resumable) {
      const Outcome outcome = Work(second, reached_in_recovery);
      landed = outcome == Outcome::kUnknown ? Judge(outcome) : outcome == Outcome::kAcknowledged;
    }
    if (!landed || scenario_.resumable) Work(std::nullopt, reached);
    CheckGoal();
    world_.disk.CutPower(random_);
    process_.Restart();
    Require(Difference(Ask(), after_), "in the end");
    return "";
  } catch (const std::exception& error) {
    process_.gate.Set(nullptr);
    return Formatted("call {} ({} {}), {}, and in recovery call {}, {}: {}", fault.call, CallAt(fault).name,
                     CallAt(fault).subject, kModeNames[static_cast<size_t>(fault.mode)], second.call,
                     kModeNames[static_cast<size_t>(second.mode)], error.what());
  }
}

Sweep::Outcome Sweep::Work(const std::optional<Fault>& fault, int& count) {
  Injector injector{fault};
  process_.gate.Set([&](const Call& call, const auto& apply) {
    injector(call, [&] {
      if (!skipped_ || !skipped_(call)) apply();
    });
  });
  Outcome outcome = Outcome::kAcknowledged;
  const auto was_misled = [&] { return injector.hit && fault->mode == Mode::kNotThere; };
  try {
    process_.Sql(scenario_.work);
    // It may have found nothing to do.
    if (was_misled()) outcome = Outcome::kUnknown;
  } catch (const std::exception& error) {
    const bool unknown = dynamic_cast<const UnknownOutcomeError*>(&error) != nullptr;
    if (was_misled()) {
      if (unknown || dynamic_cast<const BugError*>(&error) != nullptr) throw Violation("it gave {}", error.what());
    } else if (unknown ? !injector.failed_commit : dynamic_cast<const UnavailableError*>(&error) == nullptr) {
      throw Violation("the error is of the wrong kind: {}", error.what());
    } else if (std::string_view(error.what()).find(kInjected) == std::string_view::npos) {
      throw Violation("the error does not give its cause: {}", error.what());
    }
    outcome = unknown ? Outcome::kUnknown : Outcome::kRefused;
  }
  process_.gate.Set(nullptr);
  if (!injector.hit) return outcome;
  ++count;
  if (fault->mode == Mode::kPowerCut) {
    world_.disk.CutPower(random_);
    process_.Restart();
  }
  return outcome;
}

bool Sweep::Judge(Outcome outcome) {
  const Answers found = Peek();
  if (outcome == Outcome::kAcknowledged) {
    Require(Difference(found, after_), "once it was acknowledged");
  } else if (scenario_.resumable) {
    // Each of its commits is whole or absent.
    Answers expected = before_;
    for (const auto& [question, answer] : before_) {
      if (!found.contains(question) && !after_.contains(question)) expected.erase(question);
    }
    for (const auto& [question, answer] : after_) {
      if (found.contains(question) && found.at(question) == answer) expected[question] = answer;
    }
    Require(Difference(found, expected), "once it was cut short");
  } else if (outcome == Outcome::kRefused || found != after_) {
    Require(Difference(found, before_), "once it had failed");
  }
  return found == after_;
}

void Sweep::CheckGoal() {
  Answers found;
  Answers expected;
  for (const auto& [ending, count] : scenario_.goal_files) {
    found["the count of " + ending] = std::to_string(world_.FilesEndingIn(ending));
    expected["the count of " + ending] = std::to_string(count);
  }
  found[scenario_.goal] = process_.Sql(scenario_.goal);
  expected[scenario_.goal] = scenario_.goal_rows;
  Require(Difference(found, expected), "after recovery");
}

Answers Sweep::Ask() {
  const Answers answers = process_.Ask();
  return scenario_.invariant.empty() ? answers : Answers{{scenario_.invariant, process_.Sql(scenario_.invariant)}};
}

Answers Sweep::Peek() {
  const auto saved = world_.Save();
  const Answers answers = Ask();
  world_.Restore(*saved);
  return answers;
}

}  // namespace moulin::testing
