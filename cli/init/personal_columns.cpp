#include "cli/init/personal_columns.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <map>

#include "base/text.h"

namespace tailrace::cli {
namespace {

struct PersonalKind {
  std::string_view endings;  // The last words of a column's name.
  std::string_view mask;     // With {} for the column.
};

// The first that fits counts.
constexpr std::array kPersonalKinds = {
    PersonalKind{"email e_mail email_address mail_address", "mask_email({})"},
    PersonalKind{"phone phone_number telephone mobile mobile_number fax iban card_number credit_card "
                 "account_number",
                 "mask({}, 0, 4)"},
    PersonalKind{
        "ssn social_security_number tax_id national_id passport passport_number first_name firstname "
        "last_name lastname surname middle_name maiden_name given_name family_name full_name fullname "
        "real_name display_name address address_line street postcode postal_code zip_code zipcode ip",
        "redact({})"},
    PersonalKind{"password newpassword passwd user_pass password_hash password_digest secret token api_key "
                 "activation_key session_data birthday birthdate birth_date date_of_birth dob",
                 ""}};

// "billingAddress2" becomes "_billing_address".
std::string words_of(const std::string& name) {
  std::string words = "_";
  bool follows_small_letter = false;
  for (const char each : name) {
    const auto letter = static_cast<unsigned char>(each);
    if (std::isupper(letter) != 0 && follows_small_letter) words += '_';
    words += std::isalpha(letter) != 0 ? static_cast<char>(std::tolower(letter)) : '_';
    follows_small_letter = std::islower(letter) != 0;
  }
  return words.substr(0, words.find_last_not_of('_') + 1);
}

const PersonalKind* personal_kind(const db::ColumnInfo& column) {
  const std::string words = words_of(column.name);
  if (column.type.kind == Kind::kBool || words.starts_with("_is_") || words.starts_with("_has_"))
    return nullptr;
  for (const PersonalKind& kind : kPersonalKinds) {
    for (const std::string_view ending : split(kind.endings, ' ')) {
      if (words.ends_with(fmt::format("_{}", ending))) return &kind;
    }
  }
  return nullptr;
}

bool is_bare_name(const std::string& name) {
  return std::isdigit(static_cast<unsigned char>(name.front())) == 0 &&
         std::ranges::all_of(name, [](unsigned char each) { return std::isalnum(each) != 0 || each == '_'; });
}

bool is_generated_from_personal(db::Database& database, const db::TableInfo& table,
                                const db::ColumnInfo& column) {
  if (!column.generated) return false;
  return std::ranges::any_of(database.generation_inputs(table, column), [&](const std::string& input) {
    return personal_kind(*table.column(input)) != nullptr;
  });
}

}  // namespace

std::vector<PersonalColumn> find_personal_columns(db::Database& database,
                                                  const std::vector<capture::Plan>& plans) {
  std::map<std::string, PersonalColumn> by_name;
  for (const capture::Plan& plan : plans) {
    for (const db::ColumnInfo& column : plan.info.columns) {
      const PersonalKind* const kind = personal_kind(column);
      const bool is_copy = is_generated_from_personal(database, plan.info, column);
      if (kind == nullptr && !is_copy) continue;
      PersonalColumn& found = by_name[lower_case(column.name)];
      if (found.tables.empty())
        found = {.name = column.name,
                 .mask = is_copy ? "" : fmt::format(fmt::runtime(kind->mask), column.name)};
      found.is_copy = found.is_copy || is_copy;
      found.tables.push_back(plan.name.text());
      if (is_copy || column.type.kind != Kind::kText || !is_bare_name(column.name)) found.mask.clear();
      // A mask would make many rows share one key.
      if (std::ranges::count(plan.schema.key_names(), column.name) > 0) found.can_hide = false;
    }
  }
  std::vector<PersonalColumn> columns;
  columns.reserve(by_name.size());
  for (auto& [name, column] : by_name) columns.push_back(std::move(column));
  return columns;
}

}  // namespace tailrace::cli
