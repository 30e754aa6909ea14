#include "quality/target.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "model/value_text.h"
#include "transform/expression/types.h"
#include "transform/expression/unicode.h"

namespace tailrace::quality {
namespace {

// "E-Mail", "e_mail" and "email" are one name.
std::string bare_name(std::string name) {
  std::erase_if(name, [](char each) { return each == '_' || each == '-' || each == ' '; });
  return is_utf8(name) ? transform::simplified(name) : name;
}

const Column* column_named(const Schema& schema, const std::string& name) {
  const auto found = std::ranges::find(schema.columns, name, &Column::name);
  return found == schema.columns.end() ? nullptr : &*found;
}

// Of two decimals, one must hold the other: a target's column is only ever widened.
bool go_together(const Type& one, const Type& other) {
  const transform::ValueType first = transform::type_of_column(one, true);
  const transform::ValueType second = transform::type_of_column(other, true);
  if (first.kind != Kind::kDecimal || second.kind != first.kind || first.size == 0 || second.size == 0)
    return first.kind == second.kind;
  return (first.scale - second.scale) * (first.size - first.scale - second.size + second.scale) >= 0;
}

}  // namespace

std::string plain_text(const Value& value) {
  return value.kind == Kind::kDecimal ? std::string(without_last_zeros(value.bytes)) : to_text(value);
}

void Target::add_table(const std::string& source, const Schema& schema, std::vector<std::size_t> entity) {
  Member& member = members_.emplace_back(Member{source, schema, std::move(entity)});
  for (const std::size_t position : schema.compared) {
    const bool is_shard = !schema.shard.empty() && position + 1 == schema.columns.size();
    if (is_shard || schema.is_key(position) || std::ranges::count(member.entity, position) > 0) continue;
    const std::string& name = schema.columns[position].name;
    member.facts[position] = static_cast<std::size_t>(std::ranges::find(names_, name) - names_.begin());
    if (member.facts[position] == names_.size()) names_.push_back(name);
  }
}

// A record is its table, its row's name, and a hash of each fact that it has.
void Target::add_row(std::span<const Value> values, const std::string& described) {
  const Member& member = members_.back();
  std::string entity;
  for (const std::size_t position : member.entity) {
    if (values[position].is_null()) return;
    const std::string text = plain_text(values[position]);
    put_string(entity, is_utf8(text) ? transform::simplified(text) : text);
  }
  std::string record;
  put_varint(record, members_.size() - 1);
  put_string(record, described);
  for (const auto& [position, name] : member.facts) {
    if (values[position].is_null()) continue;
    put_varint(record, name);
    record.append(fingerprint(plain_text(values[position])).data(), sizeof(std::uint64_t));
  }
  entities_.add({.key = digest(entity), .spelling = record, .hash = members_.size()});
}

void Target::report(Findings& findings) {
  for (auto member = members_.begin(); member != members_.end(); ++member) {
    for (auto other = members_.begin(); other != members_.end(); ++other) {
      if (other != member && (member == members_.begin() || other == members_.begin()))
        compare_schemas(*member, *other, findings);
    }
  }
  std::string key;
  std::vector<std::string> records;
  entities_.each([&](const sinks::PartitionedHashFile::Line& line) {
    if (line.key != key) compare_records(std::exchange(records, {}), findings);
    key = line.key;
    records.emplace_back(line.spelling);
  });
  compare_records(records, findings);
}

// It is called both ways round. What concerns both is reported once.
void Target::compare_schemas(const Member& one, const Member& other, Findings& findings) const {
  const auto add_finding = [&](const char* kind, const std::string& name, std::string example) {
    findings[{Class::kSchemas, {}, name_, kind, name}].add([&] { return example; });
  };
  const bool is_first = &one < &other;
  if (is_first && one.schema.key_names() != other.schema.key_names())
    add_finding("key_conflict", {},
                fmt::format("({}) in {}, ({}) in {}", join(one.schema.key_names()), one.text(),
                            join(other.schema.key_names()), other.text()));
  for (const Column& column : one.schema.columns) {
    const Column* const same = column_named(other.schema, column.name);
    const auto alike = std::ranges::find_if(other.schema.columns, [&](const Column& each) {
      return column_named(one.schema, each.name) == nullptr &&
             transform::is_near(bare_name(each.name), bare_name(column.name));
    });
    if (same != nullptr) {
      if (is_first && !go_together(column.type, same->type))
        add_finding("type_conflict", column.name,
                    fmt::format("{} in {}, {} in {}", column.type.declared, one.text(), same->type.declared,
                                other.text()));
    } else if (alike == other.schema.columns.end()) {
      add_finding("missing_column", column.name, "not in " + other.text());
    } else if (is_first) {
      add_finding("name_conflict", column.name, fmt::format(R"("{}" in {})", alike->name, other.text()));
    }
  }
}

void Target::compare_records(const std::vector<std::string>& records, Findings& findings) const {
  if (records.size() < 2) return;
  std::set<const Member*> tables;
  std::vector<std::string> rows;
  std::map<std::size_t, std::set<std::uint64_t>> facts;
  for (const std::string& record : records) {
    ByteReader in(record);
    const Member& member = members_.at(in.varint());
    tables.insert(&member);
    const std::string_view row = in.string();
    if (rows.size() < Tally::kMostExamples) rows.push_back(fmt::format("{} ({})", member.text(), row));
    while (!in.done()) {
      std::set<std::uint64_t>& values = facts[in.varint()];
      values.insert(in.fixed<std::uint64_t>());
    }
  }
  const Member& first = **tables.begin();
  Subject subject = tables.size() > 1 ? Subject{Class::kRowsOfSeveral, {}, name_}
                                      : Subject{Class::kSchema, first.source, first.schema.name.text()};
  const auto add_finding = [&](const char* kind, const std::string& name) {
    subject.kind = kind;
    subject.name = name;
    findings[subject].add([&] { return join(rows, " and "); });
  };
  add_finding("entity_twice", {});
  if (tables.size() == 1) subject.of_class = Class::kRows;
  for (const auto& [name, values] : facts) {
    if (values.size() > 1) add_finding("contradiction", names_[name]);
  }
}

}  // namespace tailrace::quality
