#include "db/triggers.h"

#include <fmt/format.h>

#include <set>

#include "base/text.h"
#include "db/database.h"
#include "model/row.h"

namespace tailrace::db {
namespace {

constexpr std::size_t kTableDigits = 12;

class ServerDelta final : public DeltaTable {
 public:
  ServerDelta(Database& database, TableName name, const Schema& schema, std::string_view installation,
              std::function<std::string(const std::string&)> removal)
      : database_(database),
        name_(std::move(name)),
        installation_(digest(installation)),
        removal_(std::move(removal)) {
    for (const std::size_t position : schema.key) types_.push_back(schema.columns[position].type);
  }

  std::vector<std::string> peek(std::size_t limit) override {
    std::vector<std::string> keys;
    peeked_.clear();
    const std::string clauses = fmt::format("WHERE t.id > {} ORDER BY t.id", last_consumed());
    reader().read_first(limit, clauses, [&](std::string_view row) {
      RowReader values(row);
      peeked_.push_back(values.next().number);
      keys.emplace_back();
      for (const Type& type : types_) {
        Value value = values.next();
        if (type.kind == Kind::kOther && !value.is_null()) value.kind = type.kind;  // It may be kept as text.
        put_value(keys.back(), value);
      }
      return true;
    });
    return keys;
  }

  void consume(std::size_t count) override {
    consumed_.insert(consumed_.end(), peeked_.begin(), peeked_.begin() + static_cast<std::ptrdiff_t>(count));
  }

  [[nodiscard]] std::string bookmark() const override {
    return fmt::format("{}{}", installation_, last_consumed());
  }

  bool has_lost(std::string_view bookmark) override {
    if (!bookmark.starts_with(installation_)) return false;
    const std::int64_t id = parse_number<std::int64_t>(bookmark.substr(installation_.size())).value_or(0);
    return database_.query(fmt::format("SELECT 1 FROM {} WHERE id = {}", database_.quote_table(name_), id))
        .empty();
  }

  void purge() override {
    if (!consumed_.empty()) database_.execute(removal_(fmt::to_string(fmt::join(consumed_, ","))));
    consumed_.clear();
  }

 private:
  [[nodiscard]] std::int64_t last_consumed() const { return consumed_.empty() ? 0 : consumed_.back(); }

  TableReader& reader() {
    if (reader_) return *reader_;
    std::optional<TableInfo> table = database_.find_table(name_);
    if (!table) throw Error(Fault::kTransient, fmt::format("{} was dropped", name_.text()));
    // The text of an amount says nothing of its decimals, which only the key's own type knows.
    for (std::size_t at = 0; at < types_.size(); ++at) {
      if (types_[at].family == TypeFamily::kMoney) table->columns.at(at + 1).type = types_[at];
    }
    return *(reader_ = database_.reader(*table, table->schema_of(table->column_names())));
  }

  Database& database_;
  TableName name_;
  std::string installation_;
  std::function<std::string(const std::string&)> removal_;
  std::vector<Type> types_;
  std::unique_ptr<TableReader> reader_;
  std::vector<std::int64_t> peeked_;
  std::vector<std::int64_t> consumed_;
};

}  // namespace

bool Triggers::may_run(const std::vector<std::string>& statements) {
  if (creates_ || statements.empty()) return creates_;
  if (script_ == nullptr) throw needs_administrator("its triggers are missing or out of date");
  for (const std::string& statement : statements) script_->add(statement);
  return false;
}

void Triggers::permit(Activity& activity, std::string_view privileges, const TableName& table) {
  if (script_ != nullptr) script_->add(activity.grant(privileges, table));
}

Error table_is_busy() {
  return {Fault::kTransient,
          "the table is in use, and waiting for its lock could abort a transaction of the application",
          "end the transactions that stay open on it, or let Tailrace try again at a quieter time"};
}

TriggerNames::TriggerNames(std::string_view owner)
    : prefix_(fmt::format("{}{}_", kOwnPrefix, digest(owner, 8))) {}

std::string TriggerNames::delta(const TableName& table) const {
  return prefix_ + digest(table.text(), kTableDigits);
}

std::function<bool(std::string_view)> TriggerNames::is_stray(const std::vector<TableName>& tables) const {
  std::set<std::string, std::less<>> kept;
  for (const TableName& table : tables) kept.insert(delta(table));
  return [prefix = prefix_, kept = std::move(kept)](std::string_view object) {
    return object.starts_with(prefix) && !kept.contains(object.substr(0, prefix.size() + kTableDigits));
  };
}

std::unique_ptr<DeltaTable> server_delta(Database& database, TableName name, const Schema& schema,
                                         std::string_view installation,
                                         std::function<std::string(const std::string&)> removal) {
  return std::make_unique<ServerDelta>(database, std::move(name), schema, installation, std::move(removal));
}

}  // namespace tailrace::db
