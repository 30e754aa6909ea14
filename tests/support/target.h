#pragma once

#include <gtest/gtest.h>

#include <fstream>
#include <map>
#include <set>

#include "db/database.h"
#include "model/value_text.h"
#include "sinks/sink.h"
#include "tests/support/folder.h"
#include "tests/support/kafka.h"
#include "tests/support/memory_lake.h"
#include "tests/support/mysql.h"
#include "tests/support/postgres.h"

namespace tailrace::test {

// The rows of a table that has an id and one more column.
using Rows = std::map<int, std::string>;
constexpr const char* kNullText = "<null>";

// An empty place for a sink of one engine to load, and a view of it from outside.
class Target {
 public:
  explicit Target(const std::string& engine)
      : lake(engine == MemoryLake::kName ? std::make_unique<MemoryLake>() : nullptr),
        sink_(new_endpoint(engine)) {}

  [[nodiscard]] sinks::Route route() const { return {.config = config, .source = source_, .sink = sink_}; }
  [[nodiscard]] bool is_sql() const { return !lake && sink_.engine != "jsonl" && sink_.engine != "kafka"; }
  [[nodiscard]] std::unique_ptr<db::Database> database() const {
    return db::connect(sink_, db::Purpose::kTarget, {});
  }

  // A topic's records become visible a moment after their commit, so it waits for `events` of them.
  [[nodiscard]] Rows rows(const Schema& schema, std::size_t events = 0) const {
    if (lake) return rows_in_lake(schema);
    if (!is_sql()) return replay(schema, sink_.engine == "kafka" ? committed_values(sink_, events) : lines());
    const std::unique_ptr<db::Database> sql = database();
    Rows found;
    for (const auto& row : sql->query("SELECT id, coalesce(" + sql->quote(schema.columns[1].name) + ", '" +
                                      kNullText + "') FROM " + sql->quote(schema.name.table))) {
      EXPECT_TRUE(found.emplace(std::stoi(row[0]), row[1]).second) << "a key is there twice";
    }
    return found;
  }

  void set_option(const std::string& name, const std::string& text) {
    sink_.options.set(name, {.text = text});
  }

  void forget_offset() const {
    if (lake) {
      lake->offset.reset();
    } else if (is_sql()) {
      database()->execute("DELETE FROM _tailrace_marks");
    } else {
      std::filesystem::remove(sink_.path / ".shop.mark");
    }
  }

  config::Config config{.name = "test", .tables = {{.source = "shop", .name = "*"}}};
  std::unique_ptr<MemoryLake> lake;  // Null for any other engine.

 private:
  [[nodiscard]] Rows rows_in_lake(const Schema& schema) const {
    Rows found;
    for (const auto& [key, row] : lake->tables[schema.name.table].rows) {
      RowReader reader(row);
      const int id = std::stoi(to_text(reader.next()));
      const Value text = reader.next();
      found[id] = text.is_null() ? kNullText : to_text(text);
    }
    return found;
  }

  [[nodiscard]] config::Endpoint new_endpoint(const std::string& engine) const {
    if (engine == "kafka") return new_topic();
    if (engine == "postgresql") return new_postgres_database();
    if (engine == "mariadb" || engine == "mysql") return new_mysql_database(engine);
    return {.name = "warehouse", .engine = engine, .path = folder_ / "target"};
  }

  [[nodiscard]] std::vector<std::string> lines() const {
    std::vector<std::string> all;
    for (const std::filesystem::path& path :
         std::set<std::filesystem::path>(std::filesystem::directory_iterator(sink_.path), {})) {
      if (path.extension() != ".jsonl") continue;
      std::ifstream file(path);
      for (std::string line; std::getline(file, line);) all.push_back(line);
    }
    return all;
  }

  // SQLite serves as the JSON parser.
  [[nodiscard]] Rows replay(const Schema& schema, const std::vector<std::string>& events) const {
    const auto json = db::connect({.engine = "sqlite", .path = folder_ / "parser"}, db::Purpose::kTarget, {});
    const std::string select =
        "SELECT e ->> 'seq', e ->> 'label', e ->> '$.key.id', (SELECT coalesce(value, '" +
        std::string(kNullText) +
        "') FROM json_each(e, '$.after') WHERE key = " + json->literal(schema.columns[1].name) +
        ") FROM (SELECT ";
    Rows found;
    int seq = 0;
    for (const std::string& line : events) {
      const auto event = json->query(select + json->literal(line) + " AS e)").at(0);
      EXPECT_EQ(std::stoi(event[0]), ++seq) << "an event is missing or repeated";
      found[std::stoi(event[2])] = event[3];
      if (event[1] == "deleted") found.erase(std::stoi(event[2]));
    }
    return found;
  }

  Folder folder_;
  config::Endpoint source_{.name = "shop", .engine = "sqlite"};
  config::Endpoint sink_;
};

}  // namespace tailrace::test
