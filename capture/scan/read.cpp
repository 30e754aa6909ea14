#include "capture/scan/read.h"

#include <algorithm>

#include "base/bytes.h"
#include "capture/scan/verify_key.h"

namespace tailrace::capture {

Read::Read(const Table& table, ReadTerms terms, RateLimiter& rate_limiter)
    : terms_(std::move(terms)),
      rate_limiter_(rate_limiter),
      burst_(std::min(rate_limiter.burst(), kMostChunkRows)) {
  table_.plan = table.plan;
  table_.schema = table.schema;
  rate_limiter_.spend(burst_, Clock::now());
}

void Read::run(const ReadSite& site) {
  const Clock::time_point began = Clock::now();
  began_at_ = began;
  const auto end = [&] {
    took_ = Clock::now() - began;
    is_done_ = true;
  };
  try {
    // A read that waited for a lock would keep its connection from the other tables.
    found_lock_ = site.database.is_locked(table_.plan.info);
    std::size_t rows = 0;
    if (!found_lock_) {
      if (terms_.await_reported) terms_.await_reported(site.database);
      rows = read_rows(site);
      confirm_hiding(site.database, table_.plan);
    }
    rate_limiter_.refund(burst_ - std::min(burst_, rows));
  } catch (const Error&) {
    failure_ = std::current_exception();
  } catch (const std::exception&) {
    failure_ = std::current_exception();
    end();
    throw;
  }
  end();
}

bool Read::is_slow() const { return !is_done_ && began_at_.load() < Clock::now() - std::chrono::seconds(1); }

void Read::throw_if_failed() const {
  if (failure_) std::rethrow_exception(failure_);
}

void Read::await_next_burst(const std::stop_token& stop) {
  pause_for(rate_limiter_.spend(burst_, Clock::now()) - Clock::now(), stop);
}

std::size_t WholeRead::read_rows(const ReadSite& site) {
  verify_key(site.database, table());
  std::uint64_t count = 0;
  const auto read = [&] {
    site.database.reader(table().plan.info, *table().schema)->read_where({}, [&](std::string_view row) {
      put_string(rows_.tail(), row);
      rows_.end_record();
      row_count_.store(++count, std::memory_order_relaxed);
      if (count % burst() == 0) await_next_burst(site.stop);
      return true;
    });
  };
  if (terms().read_at_snapshot == nullptr) {
    read();
  } else {
    tie_ = terms().read_at_snapshot(site.database, table().plan.name, read);
  }
  return count % burst();
}

}  // namespace tailrace::capture
