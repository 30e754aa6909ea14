#include "flows/sql/session.h"

#include <fmt/core.h>

namespace tailrace::flows {

const db::Dialect& Session::dialect() {
  const db::Dialect* const known = db::engine_of(endpoint_).dialect;
  return known != nullptr ? *known : reading().dialect();
}

db::Database& Session::reading() {
  if (!reading_) reading_ = connect(db::Purpose::kSource);
  return *reading_;
}

db::Database& Session::checking() {
  if (!checking_) checking_ = connect(db::Purpose::kTargetCheck);
  return *checking_;
}

const db::TableInfo& Session::describe(const std::string& query) {
  if (!described_.contains(query)) described_.emplace(query, reading().describe_query(query));
  return described_.at(query);
}

bool Session::finds_any(const std::string& select) {
  if (!found_.contains(select)) found_.emplace(select, !reading().query_first(1, select).empty());
  return found_.at(select);
}

bool Session::has_utf8() {
  if (!has_utf8_) has_utf8_ = reading().has_utf8();
  return *has_utf8_;
}

void Session::add_writer(bool runs_any_sql) {
  if (const db::Engine& engine = db::engine_of(endpoint_); !engine.roles.writing)
    throw db::read_only(engine.spec.name);
  ++writers_;
  runs_any_sql_ = runs_any_sql_ || runs_any_sql;
}

void Session::forget_writers() {
  writers_ = 0;
  runs_any_sql_ = false;
}

void Session::write(const Use& use) {
  define([&](db::Database& database) {
    if (!in_transaction_) {
      in_transaction_ = true;
      database.begin();
    }
    use(database);
  });
}

void Session::define(const Use& use) {
  const std::scoped_lock lock(mutex_);
  check_stop(stop_);
  if (!writing_) writing_ = connect(db::Purpose::kTarget);
  use(*writing_);
}

void Session::read(const Use& use) {
  if (writers_ > 0) {
    write(use);
    return;
  }
  const std::scoped_lock lock(mutex_);
  use(reading());
}

void Session::check_deferred_constraints() {
  try {
    if (in_transaction_) writing_->writing().check_deferred();
  } catch (const Error& error) {
    if (error.fault() != Fault::kRejected) throw;
    throw Error(Fault::kOperatorAction,
                fmt::format(R"(connection "{}": a deferred constraint fails at the commit: {})",
                            endpoint_.name, error.what()),
                "the transaction is undone; mend the rows, or find those without a parent by a lookup step");
  }
}

void Session::check_deferred() {
  const std::scoped_lock lock(mutex_);
  check_deferred_constraints();
}

void Session::commit() {
  const std::scoped_lock lock(mutex_);
  check_stop(stop_);
  check_deferred_constraints();
  if (in_transaction_) {
    in_transaction_ = false;
    writing_->commit();
  }
}

TableName Session::table_name(const std::string& text) const {
  const std::size_t dot =
      db::engine_of(endpoint_).spaces == db::Spaces::kNone ? std::string::npos : text.find('.');
  return dot == std::string::npos ? TableName{.table = text}
                                  : TableName{text.substr(0, dot), text.substr(dot + 1)};
}

std::optional<Rejection> try_write(db::Database& database, const std::function<void()>& write,
                                   const std::string& savepoint) {
  std::optional<Rejection> rejection;
  database.execute("SAVEPOINT " + savepoint);
  try {
    write();
  } catch (const Error& error) {
    if (error.fault() != Fault::kRejected) throw;
    rejection = {error.what(), dynamic_cast<const db::Collision*>(&error) != nullptr};
    database.execute("ROLLBACK TO SAVEPOINT " + savepoint);
  }
  database.execute("RELEASE SAVEPOINT " + savepoint);
  return rejection;
}

}  // namespace tailrace::flows
