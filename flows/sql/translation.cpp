#include "flows/sql/translation.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "flows/formulas.h"

namespace tailrace::flows {
namespace {

using transform::Term;

struct Untranslatable : std::exception {};

void demand(bool holds) {
  if (!holds) throw Untranslatable();
}

bool is_exact_number(Kind kind) { return kind == Kind::kInt || kind == Kind::kDecimal; }

// NOLINTBEGIN(misc-no-recursion): bounded by kMostDepth.
class Translator {
 public:
  explicit Translator(const Relation& relation)
      : relation_(relation),
        dialect_(relation.session->dialect()),
        pushdown_(dialect_.pushdown()),
        table_(as_table(relation.fields)),
        scope_(table_, true, {}) {}

  Relation::Column whole(const Term& term) {
    constexpr int kMostDepth = 6;
    if (const std::optional<std::size_t> copied = scope_.copied_by(term)) return relation_.columns[*copied];
    demand(term.depth <= kMostDepth && kind_of(term) != Kind::kNull);
    return {sql(term, kind_of(term)), true};
  }

 private:
  Kind kind_of(const Term& term) { return transform::compile(term, scope_).type.kind; }

  // A literal of text takes on the kind of the others.
  Kind common_kind(const std::vector<const Term*>& terms) {
    Kind common = Kind::kNull;
    bool has_text = false;
    for (const Term* const term : terms) {
      const Kind kind = kind_of(*term);
      if (kind == Kind::kText && term->form == Term::Form::kLiteral) {
        has_text = true;
      } else if (common == Kind::kNull || (common == Kind::kInt && kind == Kind::kDecimal)) {
        common = kind;
      }
    }
    demand(common != Kind::kNull || has_text);
    return common == Kind::kNull ? Kind::kText : common;
  }

  std::string constant(const Term& term, Kind as) {
    demand(as == Kind::kBool ||
           (pushdown_.exact_kinds.contains(as) && (as != Kind::kText || relation_.session->has_utf8())));
    const transform::Expression made = transform::promoted(transform::compile(term, scope_), as);
    Frame frame;
    const Value value = made.run(frame);
    demand(as != Kind::kDecimal || value.bytes.size() <= 30);  // MySQL takes a longer one for a float.
    return dialect_.typed_literal(value, ValueType{as}.column_type());
  }

  std::string sql(const Term& term, Kind as) {
    if (term.form == Term::Form::kLiteral) return constant(term, as);
    const Kind kind = kind_of(term);
    demand(kind == as || (kind == Kind::kInt && as == Kind::kDecimal && pushdown_.exact_kinds.contains(as)));
    if (term.form == Term::Form::kCall) return "(" + call(term, kind) + ")";
    const Relation::Column& column = relation_.columns[scope_.copied_by(term).value_or(0)];
    demand(column.is_exact);
    return column.sql;
  }

  std::vector<std::string> operands(const Term& term, Kind as) {
    std::vector<std::string> all;
    all.reserve(term.operands.size());
    for (const Term& operand : term.operands) all.push_back(sql(operand, as));
    return all;
  }

  std::string comparison(const Term& term) {
    std::vector<const Term*> terms;
    terms.reserve(term.operands.size());
    for (const Term& operand : term.operands) terms.push_back(&operand);
    const Kind kind = common_kind(terms);
    std::vector<std::string> parts = operands(term, kind);
    // An index in the column's own collation serves only the first.
    const bool hints = kind == Kind::kText && term.text == "=" && pushdown_.repeats_text_equality &&
                       terms[1]->form == Term::Form::kLiteral && terms[0]->form == Term::Form::kName &&
                       !relation_.columns[scope_.copied_by(*terms[0]).value_or(0)].native.declared.empty();
    const std::string hint = hints ? fmt::format("{} = {} AND ", parts[0], parts[1]) : "";
    for (std::string& part : parts) part = kind == Kind::kText ? dialect_.bytewise(part) : part;
    if (term.text == "is null") return parts[0] + " IS NULL";
    if (term.text == "between") return fmt::format("{} BETWEEN {} AND {}", parts[0], parts[1], parts[2]);
    if (term.text == "in") return fmt::format("{} IN ({})", parts[0], join({parts.begin() + 1, parts.end()}));
    return fmt::format("{}{} {} {}", hint, parts[0], term.text, parts[1]);
  }

  std::string choice(const Term& term, Kind kind) {
    demand(kind != Kind::kText || pushdown_.combines_text);
    const auto result = [&](const Term& each) {
      return kind == Kind::kText ? dialect_.bytewise(sql(each, kind)) : sql(each, kind);
    };
    std::vector<std::string> parts;
    if (term.text == "coalesce") {
      for (const Term& operand : term.operands) parts.push_back(result(operand));
      return fmt::format("coalesce({}, NULL)", join(parts));
    }
    for (std::size_t at = 0; at + 1 < term.operands.size(); at += 2)
      parts.push_back(
          fmt::format("WHEN {} THEN {}", sql(term.operands[at], Kind::kBool), result(term.operands[at + 1])));
    return fmt::format("CASE {} ELSE {} END", join(parts, " "), result(term.operands.back()));
  }

  std::string arithmetic(const Term& term, Kind kind) {
    demand(is_exact_number(kind) && term.operands.size() == 2 && pushdown_.arithmetic);
    const std::vector<std::string> parts = operands(term, kind);
    return fmt::format("CAST({} AS numeric) {} {}", parts[0], term.text, parts[1]);
  }

  std::string call(const Term& term, Kind kind) {
    constexpr std::array<std::string_view, 9> kComparisons = {"=",  "<>", "<",       "<=",     ">",
                                                              ">=", "in", "between", "is null"};
    constexpr std::size_t kMostOperands = 100;
    const std::string& name = term.text;
    demand(term.operands.size() <= kMostOperands);
    if (std::ranges::count(kComparisons, name) > 0) return comparison(term);
    if (name == "and" || name == "or") return join(operands(term, kind), name == "and" ? " AND " : " OR ");
    if (name == "not") return "NOT " + sql(term.operands[0], kind);
    if (name == "coalesce" || name == "case") return choice(term, kind);
    if (name == "+" || name == "-" || name == "*") return arithmetic(term, kind);
    const bool is_like = name == "like" && pushdown_.like && term.operands.size() == 2 &&
                         term.operands[1].form == Term::Form::kLiteral &&
                         !term.operands[1].text.ends_with('\\');
    demand(is_like || (name == "||" && pushdown_.combines_text));
    const std::vector<std::string> parts = operands(term, Kind::kText);
    return fmt::format("{} {} {}", dialect_.bytewise(parts[0]), is_like ? "LIKE" : "||",
                       dialect_.bytewise(parts[1]));
  }

  const Relation& relation_;
  const db::Dialect& dialect_;
  const db::Pushdown& pushdown_;
  db::TableInfo table_;
  transform::RowScope scope_;
};
// NOLINTEND(misc-no-recursion)

}  // namespace

std::optional<Relation::Column> translate(const Term& term, const Relation& relation) {
  try {
    return Translator(relation).whole(term);
  } catch (const Untranslatable&) {
    return std::nullopt;
  } catch (const transform::Mistake&) {  // It names a field that the same step derives, or needs a key.
    return std::nullopt;
  } catch (const Error& error) {
    if (error.fault() != Fault::kRejected) throw;
    return std::nullopt;
  }
}

}  // namespace tailrace::flows
