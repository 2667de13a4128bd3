#include <gmock/gmock.h>

#include "sql/access/statement_checks.h"
#include "sql/statements/statements.h"

namespace moulin::testing {
namespace {

TEST(Rights, AStatementThatDeclaresNoneIsRefusedToRemoteClients) {
  const sql::Syntax added{.phrase = "SHOW SOMETHING NEW"};
  EXPECT_THROW(CheckOwnStatement({.confined = true}, added.right, added.phrase), sql::ForbiddenError);
  EXPECT_THROW(CheckOwnStatement({.read_only = true}, added.right, added.phrase), sql::ForbiddenError);
  EXPECT_NO_THROW(CheckOwnStatement({}, added.right, added.phrase));
}

}  // namespace
}  // namespace moulin::testing
