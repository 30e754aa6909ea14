#include "transform/hiding/inheritance.h"

#include <algorithm>

#include "base/text.h"
#include "config/config.h"
#include "transform/expression/syntax.h"
#include "transform/selection.h"

namespace tailrace::transform {
namespace {

using config::Options;
using config::Setting;

bool lists(const std::vector<std::string>& names, const std::string& name) {
  return std::ranges::count(names, name) > 0;
}

bool mentions(const Term& term, const std::string& name) {  // NOLINT(misc-no-recursion): as deep as a Term.
  if (term.form == Term::Form::kName) return lower_case(term.text) == lower_case(name);
  for (const Term& operand : term.operands) {  // NOLINT(readability-use-anyofallof)
    if (mentions(operand, name)) return true;
  }
  return false;
}

// `ssn = "ssn"` derives the column, and hides nothing.
bool copies_itself(const Options& options, const std::string& name) {
  const Term term = parse_expression(options.text("derive." + name));
  return term.form == Term::Form::kName && mentions(term, name) &&
         (term.qualifier.empty() || options.parts("lookups").empty());
}

std::vector<std::string> spellings(const std::vector<std::string>& columns, const std::string& name) {
  std::vector<std::string> found;
  std::ranges::copy_if(columns, std::back_inserter(found),
                       [&](const std::string& column) { return lower_case(column) == lower_case(name); });
  return found;
}

class HidingFitter {
 public:
  HidingFitter(Options options, const std::vector<std::string>& columns)
      : options_(std::move(options)), columns_(columns) {}

  Options run() {
    fit_derive();
    fit_exclude();
    options_.erase(config::kWildcardExclude);
    options_.erase(config::kWildcardDerive);
    return std::move(options_);
  }

 private:
  [[nodiscard]] const Setting* of_wildcard(const std::string& name) const {
    return options_.find(std::string(config::kWildcardDerive) + "." + name);
  }

  [[nodiscard]] bool is_inherited(const std::string& name) const {
    const Setting* const inherited = of_wildcard(name);
    return inherited != nullptr && inherited->place == options_.place("derive." + name) &&
           inherited->text == options_.text("derive." + name);
  }

  void derive(const std::string& name, const Setting& expression) {
    if (!lists(derived_, name)) derived_.push_back(name);
    options_.set("derive." + name, expression);
  }

  // The order of what is in force stays, since it is part of the transform plan's digest.
  void fit_derive() {
    if (!options_.has(config::kWildcardDerive)) return;
    for (const std::string& name : options_.names("derive")) {
      const std::vector<std::string> found = spellings(columns_, name);
      if (!is_inherited(name) || (found.empty() && !reads_own_name(options_, name))) {
        derived_.push_back(name);
        continue;
      }
      for (const std::string& column : found) derive(column, *of_wildcard(name));
    }
    for (const std::string& name : options_.names(config::kWildcardDerive)) {
      for (const std::string& column : spellings(columns_, name)) {
        if (lists(derived_, column) ? copies_itself(options_, column) : is_kept(options_, column))
          derive(column, *of_wildcard(name));
      }
    }
    options_.set("derive", {.place = options_.place("derive"), .names = derived_});
  }

  void fit_exclude() {
    const std::vector<std::string> inherited = options_.names(config::kWildcardExclude);
    if (inherited.empty()) return;
    std::vector<std::string> excluded = options_.names("exclude");
    std::erase_if(excluded, [&](const std::string& name) { return lists(inherited, name); });
    for (const std::string& name : inherited) {
      std::ranges::copy(spellings(columns_, name), std::back_inserter(excluded));
      std::ranges::copy(spellings(options_.names("derive"), name), std::back_inserter(excluded));
    }
    options_.set("exclude", {.place = options_.place("exclude"), .names = excluded});
  }

  Options options_;
  const std::vector<std::string>& columns_;
  std::vector<std::string> derived_;
};

}  // namespace

Options fit_hiding(Options options, const std::vector<std::string>& columns) {
  return HidingFitter(std::move(options), columns).run();
}

bool reads_own_name(const Options& options, const std::string& name) {
  return mentions(parse_expression(options.text("derive." + name)), name);
}

Exposure exposure_of(const Options& options, const std::string& column) {
  if (lists(options.names("exclude"), column)) return Exposure::kLeftOut;
  if (lists(options.names("derive"), column))
    return copies_itself(options, column) ? Exposure::kClear : Exposure::kMasked;
  return is_kept(options, column) ? Exposure::kClear : Exposure::kLeftOut;
}

}  // namespace tailrace::transform
