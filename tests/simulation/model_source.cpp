// The history's tables, as an engine. It offers what a scan needs, and no more.

#include <ranges>

#include "tests/simulation/world.h"

namespace tailrace::simulation {
namespace {

[[noreturn]] void not_modelled() { throw std::logic_error("the model source does not offer this"); }

class ModelReader final : public db::TableReader {
 public:
  ModelReader(const Link& link, Schema schema) : link_(link), schema_(std::move(schema)) {}

  void read_first(std::uint64_t /*limit*/, std::string_view /*clauses*/, const VisitRow& /*visit*/) override {
    not_modelled();
  }

  // Its order is the reverse of the row index's.
  void read_page(const db::Page& page, const VisitRow& visit) override {
    const Rows rows = snapshot();
    std::size_t left = page.limit;
    for (const auto& [key, cells] : rows | std::views::reverse) {
      if (!page.after.empty() && key >= decode_key(page.after)) continue;
      if (left-- == 0 || !visit(encode_row(key, cells, schema_))) break;
    }
    link_.use();
  }

  void read_keys(std::span<const std::string_view> keys, const VisitRow& visit) override {
    const Rows rows = snapshot();
    for (const std::string_view key : keys) {
      const auto found = rows.find(decode_key(key));
      if (found != rows.end() && !visit(encode_row(found->first, found->second, schema_))) break;
    }
  }

 private:
  [[nodiscard]] Rows snapshot() const {
    link_.use();
    const History::Table& table = world()->history.tables.at(schema_.name.table);
    for (const auto& [number, name] : columns_of(schema_)) {
      if (!table.columns.contains(number) || table.columns.at(number) != name) throw db::changed_column(name);
    }
    return table.timeline.rows();
  }

  const Link& link_;
  Schema schema_;
};

class ModelActivity final : public db::Activity {
 public:
  std::string grant_to_read(const TableName& /*table*/,
                            const std::vector<std::string>& /*columns*/) override {
    return {};
  }
  db::CursorFacts cursor_facts(const db::TableInfo& /*table*/, const db::ColumnInfo& /*column*/) override {
    not_modelled();
  }
  db::ServerClock clock() override { not_modelled(); }
  std::string blind_spot() override { not_modelled(); }
  std::optional<db::OpenWork> open_work() override { not_modelled(); }
  db::Storage storage(const std::vector<const db::TableInfo*>& /*tables*/) override { not_modelled(); }
};

class ModelDialect final : public db::Dialect {
 public:
  ModelDialect() : Dialect({.engine = "model"}) {}

 private:
  [[nodiscard]] std::string with_limit(const std::string& select, std::uint64_t /*rows*/) const override {
    return select;
  }
};

class ModelSource final : public db::Database {
 public:
  // Only to see whether the connection works.
  db::TextRows query(const std::string& /*sql*/) override {
    link_.use();
    return {};
  }
  [[nodiscard]] const db::Dialect& dialect() const override { return dialect_; }
  std::string identity() override { return "model"; }

  std::vector<db::ListedTable> list_tables() override {
    std::vector<db::ListedTable> tables;
    for (const auto& [name, table] : world()->history.tables) tables.push_back({.name = {.table = name}});
    return tables;
  }

  std::vector<db::TableInfo> describe(const std::vector<TableName>& names) override {
    link_.use();
    std::vector<db::TableInfo> tables;
    for (const TableName& name : names) {
      tables.push_back(
          {.name = name,
           .id = 1,
           .columns = {{.name = "id", .type = {Kind::kInt, "int"}, .nullable = false, .number = 1}},
           .keys = {{.columns = {"id"}, .primary = true}}});
      for (const auto& [number, column] : world()->history.tables.at(name.table).columns)
        tables.back().columns.push_back({.name = column, .type = {Kind::kText, "text"}, .number = number});
    }
    return tables;
  }

  std::unique_ptr<db::TableReader> reader(const db::TableInfo& /*table*/, const Schema& schema) override {
    return std::make_unique<ModelReader>(link_, schema);
  }
  std::unique_ptr<db::Activity> activity() override { return std::make_unique<ModelActivity>(); }
  std::string identify(const TableName& /*name*/) override { not_modelled(); }

 private:
  ModelDialect dialect_;
  Link link_{Server::kSource};
};

}  // namespace

db::Engine model_engine() {
  return {.spec = {.name = "model", .schemes = {"model"}, .is_file = true},
          .connect = [](const config::Endpoint&, db::Purpose, const std::stop_token&)
              -> std::unique_ptr<db::Database> { return std::make_unique<ModelSource>(); }};
}

}  // namespace tailrace::simulation
