#pragma once

#include "catalog/sqlite/sqlite_backend.h"
#include "support/gate.h"

namespace moulin::testing {

/// A catalog behind a gate. It never waits for a lock: whoever holds one counts as frozen for longer
/// than a lease, and is passed.
class GatedBackend final : public catalog::Backend {
 public:
  GatedBackend(std::unique_ptr<Backend> real, Gate& gate) : real_(std::move(real)), gate_(gate) {}
  GatedBackend(const std::string& folder, Gate& gate) : GatedBackend(catalog::OpenSqlite(folder), gate) {}

  std::unique_ptr<catalog::Connection> Connect() override {
    auto real = real_->Connect();
    // No power is really cut.
    if (GetDialect() == catalog::Dialect::kSqlite) real->Execute("PRAGMA synchronous = OFF");
    return std::make_unique<Gated>(std::move(real), gate_);
  }
  catalog::Dialect GetDialect() const override { return real_->GetDialect(); }
  const Clock& GetClock() const override { return real_->GetClock(); }

  std::unique_ptr<catalog::Lease> TakeLock(const std::string& name, bool /*wait*/) override {
    auto held = gate_.Pass({Side::kCatalog, "take lock", name}, [&] { return real_->TakeLock(name, false); });
    if (held) return held;
    ++locks_passed;
    return std::make_unique<catalog::Lease>();
  }

  void CheckLocks(catalog::Connection& writing) override { real_->CheckLocks(writing); }
  int64_t FirstHeldGarbage() override {
    return gate_.Pass({Side::kCatalog, "read leases"}, [&] { return real_->FirstHeldGarbage(); });
  }
  bool LostReadLease() override { return lost_read_lease; }
  std::unique_ptr<catalog::Lease> Announce(const std::string& note) override { return real_->Announce(note); }
  std::vector<std::string> Announced() override { return real_->Announced(); }

  int locks_passed = 0;
  bool lost_read_lease = false;

 private:
  class Gated final : public catalog::Connection {
   public:
    Gated(std::unique_ptr<Connection> real, Gate& gate) : real_(std::move(real)), gate_(gate) {}

    void BeginRead() override {
      gate_.Pass({Side::kCatalog, "begin read"}, [&] { real_->BeginRead(); });
    }
    void BeginWrite(Millis patience) override {
      gate_.Pass({Side::kCatalog, "begin write"}, [&] { real_->BeginWrite(patience); });
    }
    void Commit() override {
      gate_.Pass({Side::kCatalog, "commit"}, [&] { real_->Commit(); });
    }
    void Rollback() override { real_->Rollback(); }

    std::vector<catalog::Row> Query(const std::string& sql, const std::vector<catalog::SqlValue>& parameters) override {
      return gate_.Pass({Side::kCatalog, "query", sql}, [&] { return real_->Query(sql, parameters); });
    }
    int64_t Execute(const std::string& sql, const std::vector<catalog::SqlValue>& parameters) override {
      return gate_.Pass({Side::kCatalog, "execute", sql}, [&] { return real_->Execute(sql, parameters); });
    }

   private:
    std::unique_ptr<Connection> real_;
    Gate& gate_;
  };

  std::unique_ptr<Backend> real_;
  Gate& gate_;
};

}  // namespace moulin::testing
