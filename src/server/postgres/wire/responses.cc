#include "server/postgres/wire/responses.h"

#include "common/text/text.h"
#include "server/access/access.h"
#include "sql/exchange/errors.h"

namespace moulin::server::postgres {
namespace {

template <typename Kind>
bool Is(const std::exception& error) {
  return dynamic_cast<const Kind*>(&error) != nullptr;
}

std::string_view CodeOf(const std::exception& error) {
  if (const auto* ours = dynamic_cast<const Error*>(&error); ours != nullptr && !ours->State().code.empty())
    return ours->State().code;
  if (Is<UnauthenticatedError>(error)) return "28P01";
  if (Is<sql::ForbiddenError>(error)) return "42501";
  if (Is<sql::NotFoundError>(error)) return sql_state::kNoObject.code;
  if (Is<sql::ExistsError>(error)) return sql_state::kObjectExists.code;
  if (Is<InputError>(error)) return "42000";
  if (Is<duckdb::Exception>(error)) return sql_state::kBadData.code;
  // Clients run a transaction again after this one alone.
  if (Is<ConflictError>(error)) return "40001";
  if (Is<UnknownOutcomeError>(error)) return "08007";
  if (Is<CancelledError>(error) || Is<TimeoutError>(error)) return "57014";
  if (Is<OutOfMemoryError>(error) || Is<std::bad_alloc>(error)) return "53200";
  if (Is<UnavailableError>(error)) return "58000";
  return Is<CorruptError>(error) ? "XX001" : "XX000";
}

void AddFields(Outgoing& message, std::string_view severity, std::string_view code, std::string_view text) {
  message.Add('S').Text(severity).Add('V').Text(severity).Add('C').Text(code).Add('M').Text(ValidUtf8(text));
}

}  // namespace

void RespondWithError(std::string& out, const std::exception_ptr& error, bool is_fatal) {
  try {
    std::rethrow_exception(error);
  } catch (const std::exception& thrown) {
    Outgoing message(out, Response::kError);
    AddFields(message, is_fatal ? "FATAL" : "ERROR", CodeOf(thrown), columnar::MessageOf(thrown));
    // Drivers know by the name of PostgreSQL's routine that they should prepare the statement again.
    if (Is<StalePlanError>(thrown)) message.Add('R').Text("RevalidateCachedQuery");
    message.Add('\0');
  }
}

void RespondWithNotice(std::string& out, std::string_view text, SqlState state) {
  Outgoing message(out, Response::kNotice);
  AddFields(message, state.code.empty() ? "NOTICE" : "WARNING", state.code.empty() ? "00000" : state.code, text);
  message.Add('\0');
}

}  // namespace moulin::server::postgres
