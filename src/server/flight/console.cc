#include "server/flight/console.h"

#include <sstream>

#include "common/format.h"

namespace moulin::server::flight {
namespace {

using duckdb::LogicalType;

/// A printer that tells its run whether the statement only reads.
class PacedPrinter final : public sql::ResultSink {
 public:
  PacedPrinter(std::unique_ptr<sql::ResultSink> printer, StatementRun& run) : printer_(std::move(printer)), run_(run) {}

  void Expect(duckdb::ClientContext& /*context*/, const std::vector<LogicalType>& /*types*/, bool only_reads) override {
    run_.SetOnlyReads(only_reads);
  }
  void Begin(const std::vector<std::string>& names) override { printer_->Begin(names); }
  void Rows(duckdb::ClientContext& context, duckdb::DataChunk& batch) override { printer_->Rows(context, batch); }
  void End() override { printer_->End(); }
  void Note(const std::string& text) override { printer_->Note(text); }

 private:
  std::unique_ptr<sql::ResultSink> printer_;
  StatementRun& run_;
};

}  // namespace

std::string ConsoleRequest::Encode() const {
  return Formatted("{} {} {} {} {:d} {:d}", static_cast<int>(action), format, line, column, follow, peek);
}

ConsoleRequest ConsoleRequest::Decode(const std::string& header) {
  ConsoleRequest request;
  int action = 0;
  std::istringstream words(header);
  words >> action >> request.format >> request.line >> request.column >> request.follow >> request.peek;
  const auto fits = [](int64_t place) { return place > 0 && place < INT32_MAX; };
  if (!words || action < 0 || action > static_cast<int>(Action::kAcknowledgeTail) || !fits(request.line) ||
      !fits(request.column)) {
    throw InputError("the header {} is malformed; use the same version of moulin as the server", kConsoleHeader);
  }
  request.action = static_cast<Action>(action);
  return request;
}

void Console::Serve(const ConsoleRequest& request, const std::string& query, StatementRun& run) {
  run_ = &run;
  run.Start({{"kind", "text"}, {LogicalType::INTEGER, LogicalType::BLOB}}, "UTC", true);
  std::exception_ptr failure;
  try {
    Carry(request, query);
  } catch (...) {
    failure = run.Explained(std::current_exception());
  }
  run.SetOnlyReads(false);
  Flush();
  try {
    if (failure) std::rethrow_exception(failure);
  } catch (const CancelledError& error) {
    Send(ConsoleMessage::kCancelled, error.what());
  } catch (const std::exception& error) {
    Send(ConsoleMessage::kError, error.what());
  }
  if (session_.InTransaction()) Send(ConsoleMessage::kInTransaction, "");
}

void Console::Carry(const ConsoleRequest& request, const std::string& query) {
  using enum ConsoleRequest::Action;
  sql::Terminal& terminal = *this;
  if (request.action == kExecute) {
    PacedPrinter printer(sql::NewPrinter(request.format, terminal), *run_);
    session_.Execute({query, request.line, request.column}, printer);
  } else if (request.action == kPrintTail) {
    if (!tail_)
      tail_.emplace(lake_, session_, sql::TailOptions{query, request.format, request.follow, request.peek}, terminal);
    run_->SetOnlyReads(true);
    tail_->Print();
  } else {
    if (!tail_) throw InputError("there is nothing to acknowledge");
    tail_->Acknowledge();
  }
}

void Console::Send(ConsoleMessage kind, std::string_view text) {
  auto message = std::make_unique<duckdb::DataChunk>();
  message->Initialize(duckdb::Allocator::DefaultAllocator(), {LogicalType::INTEGER, LogicalType::BLOB}, 1);
  message->SetValue(0, 0, duckdb::Value::INTEGER(static_cast<int>(kind)));
  message->SetValue(1, 0, duckdb::Value::BLOB(duckdb::const_data_ptr_cast(text.data()), text.size()));
  message->SetCardinality(1);
  run_->Push(std::move(message));
}

void Console::Write(std::string_view text) {
  constexpr size_t kEnoughToSend = 1 << 16;
  waiting_ += text;
  if (waiting_.size() >= kEnoughToSend) Flush();
}

void Console::Flush() {
  if (!waiting_.empty()) Send(ConsoleMessage::kOutput, std::exchange(waiting_, {}));
}

void Console::Note(std::string_view text) {
  Flush();
  Send(ConsoleMessage::kNote, text);
}

}  // namespace moulin::server::flight
