// Turns tokens into terms, with PostgreSQL's precedence.

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "transform/expression/syntax.h"

// NOLINTBEGIN(misc-no-recursion): bounded by kMostNesting.
namespace tailrace::transform {
namespace {

// From the loosest to the tightest.
enum class Level : std::uint8_t {
  kAll,
  kOr,
  kAnd,
  kNot,
  kIs,
  kCompare,
  kMatch,
  kOther,
  kSum,
  kProduct,
  kZone,
  kSign,
  kCast
};

struct Operator {
  std::string_view spelling;
  Level level;
  std::string_view call = spelling;
};

constexpr std::array kOperators = {Operator{"or", Level::kOr},
                                   Operator{"and", Level::kAnd},
                                   Operator{"is", Level::kIs},
                                   Operator{"=", Level::kCompare},
                                   Operator{"==", Level::kCompare, "="},
                                   Operator{"<>", Level::kCompare},
                                   Operator{"!=", Level::kCompare, "<>"},
                                   Operator{"<", Level::kCompare},
                                   Operator{"<=", Level::kCompare},
                                   Operator{">", Level::kCompare},
                                   Operator{">=", Level::kCompare},
                                   Operator{"not", Level::kMatch},
                                   Operator{"between", Level::kMatch},
                                   Operator{"in", Level::kMatch},
                                   Operator{"like", Level::kMatch},
                                   Operator{"ilike", Level::kMatch},
                                   Operator{"||", Level::kOther},
                                   Operator{"->", Level::kOther},
                                   Operator{"->>", Level::kOther},
                                   Operator{"~", Level::kOther},
                                   Operator{"~*", Level::kOther},
                                   Operator{"!~", Level::kOther},
                                   Operator{"!~*", Level::kOther},
                                   Operator{"+", Level::kSum},
                                   Operator{"-", Level::kSum},
                                   Operator{"*", Level::kProduct},
                                   Operator{"/", Level::kProduct},
                                   Operator{"%", Level::kProduct},
                                   Operator{"at", Level::kZone},
                                   Operator{"::", Level::kCast}};

constexpr std::array<std::string_view, 13> kReserved = {
    "and", "or", "in", "is", "like", "between", "when", "then", "else", "from", "as", "select", "where"};

class ExpressionParser {
 public:
  explicit ExpressionParser(std::string_view text) : tokens_(tokenize(text)) {}

  Term expression(Level above = Level::kAll) {
    if (++nesting_ > kMostNesting) throw too_deep(token().at);
    Term left = prefixed();
    for (Level last = Level::kAll;;) {
      const auto* const found = std::ranges::find(kOperators, word(), &Operator::spelling);
      if (found == kOperators.end() || found->level <= above) break;
      const bool is_chained = last == Level::kCompare && found->level == Level::kCompare;
      last = found->level;
      if (is_chained)
        throw Mistake(token().at, "comparisons cannot be chained", "join them with AND, or use BETWEEN");
      left = continued(std::move(left), *found);
    }
    --nesting_;
    return left;
  }

  ValueType type() {
    const std::size_t at = token().at;
    std::string name = word();
    ++next_;
    if ((name == "double" && take("precision")) || (name == "character" && take("varying")))
      name += " " + lower_case(tokens_[next_ - 1].text);
    if (name.starts_with("time") && (word() == "with" || word() == "without")) {
      name += " " + word() + " time zone";
      ++next_;
      expect("time");
      expect("zone");
    }
    std::optional<ValueType> found = type_named(name);
    if (!found) {
      throw Mistake(at, "this is no type",
                    "choose from: boolean, smallint, integer, bigint, numeric(P,S), double precision, text, "
                    "varchar(N), bytea, date, time, timestamp, timestamptz, json, uuid");
    }
    if ((found->kind == Kind::kDecimal || found->kind == Kind::kText) && take("(")) {
      found->size = size(1, found->kind == Kind::kText ? 10'000'000 : kMostDeclaredDigits);
      if (found->kind == Kind::kDecimal && take(",")) found->scale = size(0, found->size);
      expect(")");
    }
    return *found;
  }

  void finish() const {
    if (token().form != Token::Form::kEnd) throw unexpected("an operator or the end");
  }

 private:
  [[nodiscard]] const Token& token(std::size_t ahead = 0) const {
    return tokens_[std::min(next_ + ahead, tokens_.size() - 1)];
  }

  // The keyword or sign at hand, or nothing.
  [[nodiscard]] std::string word(std::size_t ahead = 0) const {
    const Token& each = token(ahead);
    return each.form == Token::Form::kWord || each.form == Token::Form::kSign ? lower_case(each.text) : "";
  }

  bool take(std::string_view wanted) {
    if (word() != wanted) return false;
    ++next_;
    return true;
  }

  void expect(std::string_view wanted) {
    if (!take(wanted)) throw unexpected(enclose(wanted, '"'));
  }

  [[nodiscard]] Mistake unexpected(const std::string& wanted) const {
    std::string found = token().form == Token::Form::kText ? "a text" : enclose(token().text, '"');
    if (token().form == Token::Form::kEnd) found = "the end";
    return {
        token().at, fmt::format("expected {}, but found {}", wanted, found),
        R"(write it as in SQL, with text in single quotes and odd names in double ones: "order date" > '2026-01-31')"};
  }

  static Mistake too_deep(std::size_t at) {
    return {at, fmt::format("the expression is nested more than {} levels deep", kMostNesting),
            "divide it among several derived columns; IN, concat and map take long lists"};
  }

  int size(int least, int most) {
    const int number = parse_number<int>(token().text).value_or(-1);
    if (token().form != Token::Form::kNumber || number < least || number > most)
      throw unexpected(fmt::format("a size from {} to {}", least, most));
    ++next_;
    return number;
  }

  static void add(Term& call, Term operand) {
    call.depth = std::max(call.depth, operand.depth + 1);
    if (call.depth > kMostNesting) throw too_deep(call.at);
    call.operands.push_back(std::move(operand));
  }

  template <typename... Terms>
  static Term call(std::string_view name, std::size_t at, Terms... operands) {
    Term made{.at = at, .text = std::string(name)};
    (add(made, std::move(operands)), ...);
    return made;
  }

  static Term literal(Kind kind, std::size_t at, std::string text) {
    return {.form = Term::Form::kLiteral, .at = at, .text = std::move(text), .type = {kind}};
  }

  static Term cast(std::string_view name, std::size_t at, Term operand, const ValueType& goal) {
    Term made = call(name, at, std::move(operand));
    made.type = goal;
    return made;
  }

  static Term negated_if(bool negates, Term term) {
    const std::size_t at = term.at;
    return negates ? call("not", at, std::move(term)) : std::move(term);
  }

  Term continued(Term left, const Operator& sign) {
    const std::size_t at = token().at;
    if (sign.level == Level::kMatch) return matched(std::move(left));
    ++next_;
    if (sign.level == Level::kIs) return tested(std::move(left), at);
    if (sign.level == Level::kCast) return cast("cast", at, std::move(left), type());
    if (sign.level == Level::kZone) {
      expect("time");
      expect("zone");
      return call("timezone", at, expression(Level::kZone), std::move(left));
    }
    if (sign.level == Level::kSum && word() == "interval" && token(1).form == Token::Form::kText)
      return shifted(std::move(left), sign.call, at);
    Term right = expression(sign.level);
    if (sign.call.starts_with('!'))
      return call("not", at, call(sign.call.substr(1), at, std::move(left), std::move(right)));
    if (sign.level > Level::kAnd || left.form != Term::Form::kCall || left.text != sign.call)
      return call(sign.call, at, std::move(left), std::move(right));
    add(left, std::move(right));
    return left;
  }

  // After the sign, in `x + interval '1 day'` or `x + interval '1' day`.
  Term shifted(Term left, std::string_view sign, std::size_t at) {
    Term span = literal(Kind::kText, token(1).at, token(1).text);
    next_ += 2;
    if (parse_number<std::int64_t>(span.text) && token().form == Token::Form::kWord)
      span.text += " " + tokens_[next_++].text;
    return call(fmt::format("{} interval", sign), at, std::move(left), std::move(span));
  }

  Term tested(Term left, std::size_t at) {
    const bool negates = take("not");
    if (take("null") || take("unknown")) return negated_if(negates, call("is null", at, std::move(left)));
    if (word() == "true" || word() == "false")
      return negated_if(!negates, call("is distinct from", at, std::move(left), primary()));
    if (!take("distinct")) throw unexpected("NULL, TRUE, FALSE or DISTINCT FROM");
    expect("from");
    return negated_if(negates, call("is distinct from", at, std::move(left), expression(Level::kIs)));
  }

  Term matched(Term left) {
    const bool negates = take("not");
    Term made = call(word(), token().at, std::move(left));
    if (take("in")) {
      expect("(");
      list(made);
    } else if (take("between")) {
      add(made, expression(Level::kMatch));
      expect("and");
      add(made, expression(Level::kMatch));
    } else if (take("like") || take("ilike")) {
      add(made, expression(Level::kMatch));
      if (take("escape")) add(made, expression(Level::kMatch));
    } else {
      throw unexpected("IN, BETWEEN or LIKE");
    }
    return negated_if(negates, std::move(made));
  }

  // Up to the closing parenthesis.
  void list(Term& made) {
    do {
      add(made, expression());
    } while (take(","));
    expect(")");
  }

  Term prefixed() {
    const std::size_t at = token().at;
    if (take("not")) return call("not", at, expression(Level::kNot));
    if (take("+")) return call("+", at, expression(Level::kSign));
    if (!take("-")) return primary();
    Term operand = expression(Level::kSign);
    if (operand.form != Term::Form::kLiteral || operand.type.kind != Kind::kDecimal || operand.text[0] == '-')
      return call("-", at, std::move(operand));
    return literal(Kind::kDecimal, at, "-" + operand.text);
  }

  Term primary() {
    const Token first = token();
    const std::string keyword = word();
    if (take("(")) {
      Term inner = expression();
      expect(")");
      return inner;
    }
    if (first.form == Token::Form::kEnd || first.form == Token::Form::kSign ||
        std::ranges::count(kReserved, keyword) > 0)
      throw unexpected("a value");
    ++next_;
    if (first.form == Token::Form::kNumber) return literal(Kind::kDecimal, first.at, first.text);
    if (first.form == Token::Form::kText) return literal(Kind::kText, first.at, first.text);
    if (keyword == "null") return literal(Kind::kNull, first.at, {});
    if (keyword == "true" || keyword == "false") return literal(Kind::kBool, first.at, keyword);
    if (keyword == "case") return cases(first.at);
    if (keyword == "current_timestamp") return call("now", first.at);
    if (keyword == "current_date") return cast("cast", first.at, call("now", first.at), {Kind::kDate});
    if (token().form == Token::Form::kText && keyword == "interval")
      throw Mistake(first.at, "an interval can only be added to a date or a time",
                    "write x + interval '1 day', or use date_diff");
    if (const std::optional<ValueType> goal = type_named(keyword); goal && token().form == Token::Form::kText)
      return cast("cast", first.at, primary(), *goal);
    if (!keyword.empty() && take("(")) return function(keyword, first.at);
    return name(first);
  }

  Term name(const Token& first) {
    Term made{.form = Term::Form::kName,
              .at = first.at,
              .text = first.text,
              .is_quoted = first.form == Token::Form::kQuotedName};
    if (!take(".")) return made;
    if (token().form != Token::Form::kWord && token().form != Token::Form::kQuotedName)
      throw unexpected("a column");
    made.qualifier = std::exchange(made.text, token().text);
    made.is_quoted = tokens_[next_++].form == Token::Form::kQuotedName;
    return made;
  }

  // The operands are the subject if there is one, pairs of WHEN and THEN, and the ELSE.
  Term cases(std::size_t at) {
    Term made = word() == "when" ? call("case", at) : call("case of", at, expression());
    expect("when");
    do {
      add(made, expression());
      expect("then");
      add(made, expression());
    } while (take("when"));
    add(made, take("else") ? expression() : literal(Kind::kNull, at, {}));
    expect("end");
    return made;
  }

  // After the opening parenthesis.
  Term function(const std::string& name, std::size_t at) {
    Term made = call(name, at);
    if (take(")")) return made;
    if (name == "cast" || name == "try_cast") {
      add(made, expression());
      expect("as");
      made.type = type();
    } else if (name == "extract") {
      made = call("date_part", at, literal(Kind::kText, token().at, token().text));
      ++next_;
      expect("from");
      add(made, expression());
    } else if (name == "position") {
      Term part = expression(Level::kMatch);
      expect("in");
      made = call("strpos", at, expression(), std::move(part));
    } else if (name == "trim") {
      made = trimming(at);
    } else {
      do {
        add(made, expression());
      } while (take(","));
      if (name == "substring" && made.operands.size() == 1) add_range(made);
    }
    expect(")");
    return made;
  }

  // FROM and FOR, in either order.
  void add_range(Term& made) {
    std::optional<Term> length;
    if (take("for")) length = expression();
    if (take("from")) {
      add(made, expression());
    } else if (length) {
      add(made, literal(Kind::kDecimal, made.at, "1"));
    }
    if (!length && take("for")) length = expression();
    if (length) add(made, std::move(*length));
  }

  Term trimming(std::size_t at) {
    Term made = call(word() == "leading" ? "ltrim" : "trim", at);
    if (word() == "trailing") made.text = "rtrim";
    if (made.text != "trim" || word() == "both") ++next_;
    take("from");
    Term first = expression();
    if (take("from")) add(made, expression());
    add(made, std::move(first));
    if (take(",")) add(made, expression());
    return made;
  }

  std::vector<Token> tokens_;
  std::size_t next_ = 0;
  int nesting_ = 0;
};

}  // namespace

Term parse_expression(std::string_view text) {
  ExpressionParser parser(text);
  Term term = parser.expression();
  parser.finish();
  return term;
}

ValueType parse_type(std::string_view text) {
  ExpressionParser parser(text);
  const ValueType type = parser.type();
  parser.finish();
  return type;
}

}  // namespace tailrace::transform
// NOLINTEND(misc-no-recursion)
