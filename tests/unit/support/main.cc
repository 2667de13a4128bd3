// The main of every test program. With MOULIN_STRICT_SKIPS, a skip for a reason that is not listed here fails it.

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <iostream>
#include <string_view>

namespace {

constexpr std::array<std::string_view, 4> kAllowedSkips = {
    // They are not part of the repository.
    "the public test files are not in ../shared/data",
    "memory is not capped under a sanitizer",
    // Neither is the project's to change.
    "this kernel has no seccomp filters",
    "this process already has the lowest priority",
};

class UnlistedSkips final : public testing::EmptyTestEventListener {
 public:
  void OnTestPartResult(const testing::TestPartResult& result) override {
    const std::string_view reason = result.message();
    if (!result.skipped() ||
        std::ranges::any_of(kAllowedSkips, [&](auto listed) { return reason.starts_with(listed); }))
      return;
    std::cout << "This reason to skip is not listed in " << __FILE__ << ": " << reason << '\n';
    found = true;
  }

  bool found = false;
};

}  // namespace

int main(int argc, char** argv) {
  testing::InitGoogleTest(&argc, argv);
  if (std::getenv("MOULIN_STRICT_SKIPS") == nullptr) return RUN_ALL_TESTS();
  auto* skips = new UnlistedSkips;
  testing::UnitTest::GetInstance()->listeners().Append(skips);
  return RUN_ALL_TESTS() != 0 || skips->found ? 1 : 0;
}
