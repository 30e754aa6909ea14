#include "capture/schema/evolution.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "capture/schema/column_names.h"
#include "capture/schema/renames.h"
#include "model/row_id.h"
#include "model/widening.h"

namespace tailrace::capture {
namespace {

bool holds(const Schema& schema, const Type& wide, const Type& narrow) {
  if (!db::enforces_types(schema.engine)) return wide.kind == narrow.kind;
  return holds_all_of(wide, narrow);
}

Ancestors by_number_or_name(const Schema& stored, const Schema& planned) {
  const bool by_number = stored.source_id != 0 && stored.source_id == planned.source_id;
  Ancestors ancestors;
  for (const Column& column : planned.columns) {
    const auto found = std::ranges::find_if(stored.columns, [&](const Column& old) {
      return by_number ? old.number == column.number : old.name == column.name;
    });
    ancestors.push_back(found == stored.columns.end() ? nullptr : &*found);
  }
  return ancestors;
}

// A copy goes on under any name. Any other column goes on under its own, so that one which is masked from now
// on is overwritten in the targets.
Ancestors of_transformed(const Schema& stored, const Schema& planned) {
  const bool by_number = stored.source_id != 0 && stored.source_id == planned.source_id;
  Ancestors ancestors(planned.columns.size());
  const auto pair_off = [&](const std::function<bool(const Column& old, const Column& now)>& goes_on) {
    for (std::size_t at = 0; at < ancestors.size(); ++at) {
      for (const Column& old : stored.columns) {
        const std::uint32_t number = planned.columns[at].number;
        const bool is_another = by_number && old.number != 0 && number != 0 && old.number != number;
        if (ancestors[at] == nullptr && !is_another && goes_on(old, planned.columns[at]) &&
            std::ranges::count(ancestors, &old) == 0)
          ancestors[at] = &old;
      }
    }
  };
  pair_off([&](const Column& old, const Column& now) {
    return by_number && old.number != 0 && old.number == now.number;
  });
  pair_off([](const Column& old, const Column& now) { return old.name == now.name; });
  pair_off([&](const Column& old, const Column& now) {
    return !replaced_name(stored, old).empty() && replaced_name(stored, old) == replaced_name(planned, now);
  });
  pair_off([&](const Column& old, const Column& now) {
    return copied_name(stored, old) == (now.copy_of.empty() ? now.name : now.copy_of);
  });
  return ancestors;
}

// The version under the names that logged statements have given its source columns. One that was dropped gets
// a name that no column can have.
Schema with_names_after(Schema version, std::span<const NameChanges> statements) {
  for (Column& column : version.columns) {
    const std::string source = copied_name(version, column);
    if (source.empty()) continue;
    std::string name = name_after(source, statements);
    if (name.empty()) name = '\0' + source;
    for (std::string* each : {&column.name, &column.copy_of, &column.replaces}) {
      if (*each == source) *each = name;
    }
  }
  return version;
}

// A key column that is swapped for a twin names the same rows, so it goes on, and the twin ends. Rows whose
// values differ after all are found by the scan.
void continue_key(const Schema& stored, const Schema& planned, Ancestors& ancestors) {
  for (std::size_t part = 0; part < planned.key.size(); ++part) {
    const Column& old = stored.columns[stored.key[part]];
    if (old.type.kind == planned.columns[planned.key[part]].type.kind &&
        std::ranges::count(ancestors, &old) == 0)
      ancestors[planned.key[part]] = &old;
  }
}

// The ids of rows without a key are made of their values. Once a value may be hidden, or is dropped and may
// be purged later, the ids become another key, or the deletes of the old ones would let it be guessed.
void renew_row_id(const Schema& stored, const Plan& plan, Schema& next) {
  if (!is_numbered(stored) || !is_numbered(next)) return;
  const auto may_be_hidden = [&](const Column& old) {
    const Column* const now = next.column(old.id);
    if (now != nullptr) return stream::derivation_of(*now) != stream::derivation_of(old);
    return !stream::derivation_of(old).empty() || plan.hides_columns() ||
           std::ranges::count(next.columns, old.name, &Column::name) == 0;
  };
  if (std::ranges::any_of(stored.columns, may_be_hidden))
    next.columns[next.key.back()].id = ++next.last_column_id;
}

// Whether `version` has a column of that name which `own`, the version of `column`, lacks.
bool has_other_of_its_name(const Schema& version, const Column& column, const Schema& own) {
  return std::ranges::any_of(version.columns, [&](const Column& each) {
    return each.name == column.name && own.column(each.id) == nullptr;
  });
}

std::vector<std::string> changes_to_columns_of(const Schema& before, const Schema& after) {
  std::vector<std::string> changes;
  for (const Column& old : before.columns) {
    if (is_row_id(old)) continue;
    const Column* const now = after.column(old.id);
    if (now == nullptr) {
      if (!has_other_of_its_name(after, old, before))
        changes.push_back(fmt::format(R"(column "{}" is gone)", old.name));
      continue;
    }
    if (now->name != old.name)
      changes.push_back(fmt::format(R"(column "{}" is now "{}")", old.name, now->name));
    if (now->formula != old.formula) {
      changes.push_back(fmt::format(R"(column "{}" has another transform)", now->name));
    } else if (now->type != old.type) {
      changes.push_back(fmt::format(R"(column "{}" is now {})", now->name, now->type.declared));
    }
  }
  return changes;
}

}  // namespace

Schema evolve(const Schema& last, const Plan& plan, db::Database& database, const stream::Stream& stream,
              std::span<const NameChanges> logged) {
  const Schema stored = with_names_after(last, logged);
  Schema next = plan.emitted();
  const bool is_plain = stored.transform.empty() && next.transform.empty();
  Ancestors ancestors = is_plain ? by_number_or_name(stored, next) : of_transformed(stored, next);
  const bool is_explained = !logged.empty() && std::ranges::all_of(stored.columns, [&](const Column& column) {
    return !has_vanished(stored, column, plan);
  });
  if (!is_explained && (stored.source_id == 0 || stored.source_id != next.source_id))
    find_renames(stored, plan, database, stream, ancestors);
  if (last.key_names() == next.key_names()) continue_key(stored, next, ancestors);
  next.id = stored.id;
  next.table_id = stored.table_id;
  next.last_column_id = stored.last_column_id;
  for (std::size_t at = 0; at < next.columns.size(); ++at) {
    Column& column = next.columns[at];
    const Column* const old = ancestors[at];
    const bool widens = old != nullptr && holds(next, column.type, old->room());
    const bool narrows = old != nullptr && !widens && holds(next, old->room(), column.type);
    // A key that is masked from now on is a new one, or the deletes of its rows would show the old.
    const bool masks_key = old != nullptr && next.is_key(at) && stream::derivation_of(*old).empty() &&
                           !stream::derivation_of(column).empty();
    // Where neither type holds the other, converting the targets' old values could lose some.
    const bool goes_on = (widens || narrows) && !masks_key;
    column.id = goes_on ? old->id : ++next.last_column_id;
    if (goes_on && narrows) column.wider = old->room();
  }
  renew_row_id(last, plan, next);
  return next;
}

std::string describe_change(const Schema& before, const Schema& after) {
  std::vector<std::string> changes = changes_to_columns_of(before, after);
  for (const Column& column : after.columns) {
    if (before.column(column.id) != nullptr || is_row_id(column)) continue;
    changes.push_back(fmt::format(R"(column "{}" is {})", column.name,
                                  has_other_of_its_name(before, column, after) ? "replaced" : "new"));
  }
  if (before.shard != after.shard && !before.shard.empty())
    changes.push_back(fmt::format(R"(its origin is no longer "{}")", before.shard));
  if (before.transform != after.transform && changes.empty())
    changes.emplace_back("its transform has changed");
  if (before.key_signature() != after.key_signature()) {
    changes.push_back(is_numbered(after) ? "it has no key, and its rows get new ids"
                                         : fmt::format("the key is now ({})", join(after.key_names())));
  }
  return join(changes);
}

}  // namespace tailrace::capture
