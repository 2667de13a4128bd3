#pragma once

#include <string_view>

namespace moulin {

/// One of the five-character codes by which SQL's clients tell errors apart, as PostgreSQL has them.
struct SqlState {
  std::string_view code;
};

namespace sql_state {

inline constexpr SqlState kProtocolViolation{"08P01"};
inline constexpr SqlState kNotSupported{"0A000"};
inline constexpr SqlState kTooManyRows{"21000"};
inline constexpr SqlState kBadData{"22000"};
inline constexpr SqlState kOutOfRange{"22003"};
inline constexpr SqlState kBadEncoding{"22021"};
inline constexpr SqlState kBadParameter{"22023"};
inline constexpr SqlState kBadText{"22P02"};
inline constexpr SqlState kBadBinary{"22P03"};
inline constexpr SqlState kBadCopyData{"22P04"};
inline constexpr SqlState kNotNull{"23502"};
inline constexpr SqlState kNotUnique{"23505"};
inline constexpr SqlState kInTransaction{"25001"};
inline constexpr SqlState kReadOnly{"25006"};
inline constexpr SqlState kNoTransaction{"25P01"};
inline constexpr SqlState kAborted{"25P02"};
inline constexpr SqlState kHasDependents{"2BP01"};
inline constexpr SqlState kNoSavepoint{"3B001"};
inline constexpr SqlState kNoDatabase{"3F000"};
inline constexpr SqlState kSyntax{"42601"};
inline constexpr SqlState kNoColumn{"42703"};
inline constexpr SqlState kNoObject{"42704"};
inline constexpr SqlState kObjectExists{"42710"};
inline constexpr SqlState kWrongKind{"42809"};
inline constexpr SqlState kNoFunction{"42883"};
inline constexpr SqlState kNoTable{"42P01"};
inline constexpr SqlState kDatabaseExists{"42P06"};
inline constexpr SqlState kTableExists{"42P07"};
inline constexpr SqlState kTooLarge{"54000"};

}  // namespace sql_state
}  // namespace moulin
