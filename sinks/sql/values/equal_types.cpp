#include "sinks/sql/values/equal_types.h"

#include "base/text.h"
#include "model/widening.h"

namespace tailrace::sinks {
namespace {

// The source's type in the terms of the target's, where the two engines have different families for it.
Type in_terms_of(const Type& target, Type source) {
  using enum TypeFamily;
  constexpr int kUuidCharacters = 36;
  if (source.is(kYear)) return standard_type(Kind::kInt, 16);
  if (source.is(kUuid) && target.kind == Kind::kText) {
    source.family = kPaddedText;
    source.length = kUuidCharacters;
  }
  if (source.kind == Kind::kJson && target.kind == Kind::kJson) source.family = target.family;
  if (source.is(kTimestampTz) && target.is(kTimestamp)) source.family = kTimestamp;  // It is held in UTC.
  if (source.is(kPaddedBytes) && target.is(kBytes)) source.family = kBytes;
  // Text in no collation may have any character.
  if (target.collation.empty()) {
    source.collation.clear();
  } else if (source.collation.empty() && source.kind == Kind::kText) {
    source.collation = "utf8mb4";
  }
  return source;
}

}  // namespace

bool holds_declared(const db::Engine& engine, const Type& target, const Type& source) {
  // An engine that enforces no types gives no structure, but its integers are known to be wide.
  const bool is_only_named = source.builtin.empty() && source.kind != Kind::kInt;
  Type plain = in_terms_of(target, is_only_named ? engine.parse_type(lower_case(source.declared)) : source);
  // One name may mean different types in two engines, as `text` does.
  plain.declared.clear();
  plain.builtin.clear();
  return holds_all_of(target, plain);
}

}  // namespace tailrace::sinks
