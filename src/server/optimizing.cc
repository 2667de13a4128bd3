#include "server/optimizing.h"

#include "common/format.h"
#include "common/text/text.h"
#include "server/background/log.h"
#include "storage/url.h"
#include "table/cleanup/retention.h"
#include "table/lake/maintenance_failures.h"

namespace moulin::server {
namespace {

void LogMaintenance(const std::string& table, const std::string& what, bool failed) {
  Log(failed ? Severity::kError : Severity::kInfo, Formatted("table {}: {}", table, what));
}

}  // namespace

Optimizing::Optimizing(const table::Lake& lake, const optimize::QueueOptions& options, const std::string& server,
                       const std::function<optimize::Share()>& share)
    : lake_(lake),
      queue_(lake, options),
      service_(lake, queue_, server, LogMaintenance),
      dispatcher_(lake, queue_),
      threads_(lake, queue_),
      scheduling_("optimizing", kSecond / 4,
                  [this, share] {
                    service_.Tick(share());
                    threads_.Adjust();
                    dispatcher_.Tidy();
                  }),
      deleting_("cleanup", kSecond, [&lake, share] {
        if (share().self != 0) return;
        const optimize::Task deletion{.kind = optimize::kDeletion};
        const optimize::TaskResult result = Perform(lake, deletion);
        NoteResult(lake, deletion, result);
        if (result.status == optimize::kFailed) throw UnavailableError("{}", result.error);
      }) {}

rest::RestResponse Optimizing::Route(const rest::RestRequest& request) {
  constexpr std::string_view kBacklog = "/optimizer/backlog?vcluster=";
  const std::string& target = request.target;
  if (request.rights.role != sql::kAdmin) {
    table::Transaction transaction(lake_);
    sql::Grants(transaction, request.rights.role).NeedAdmin("an optimizer");
  }
  if (request.method == "GET" && (target == "/optimizer/backlog" || target.starts_with(kBacklog))) {
    const std::string group =
        target.starts_with(kBacklog) ? storage::FormDecoded(target.substr(kBacklog.size())) : "DEFAULT";
    return {200, Formatted(R"({{"tasks": {}}})", dispatcher_.Backlog(Upper(group)))};
  }
  if (request.method == "POST") {
    request.rights.CheckWrite("an optimizer");
    const auto message = [&] { return optimize::OptimizerMessage::Decode(request.body); };
    const auto still = [](bool has_task) {
      return has_task ? rest::RestResponse() : rest::Failure(410, "the task has been taken back");
    };
    if (target == "/optimizer/heartbeat") return still(dispatcher_.Heartbeat(message()));
    if (target == "/optimizer/hand-in") return still(dispatcher_.HandIn(message()));
    if (target == "/optimizer/poll") {
      lake_.CheckPathsLeadNowhereElse();
      const auto order = dispatcher_.Poll(message());
      return order ? rest::RestResponse{200, order->Encode()} : rest::RestResponse();
    }
    if (target == "/optimizer/leave") {
      dispatcher_.Leave(message());
      return {};
    }
  }
  return rest::Failure(404, Formatted("the optimizer protocol has no {} {}", request.method, target));
}

rest::RestResponse Optimizing::Handle(const rest::RestRequest& request) {
  try {
    return Route(request);
  } catch (const sql::ForbiddenError& error) {
    return rest::Failure(403, error.what());
  } catch (const InputError& error) {
    return rest::Failure(400, error.what());
  } catch (const std::exception& error) {
    return rest::Failure(503, columnar::MessageOf(error));
  }
}

}  // namespace moulin::server
